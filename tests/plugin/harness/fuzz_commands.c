/* Fuzzes what the plugin does with the sidecar's datagrams. Link it with the plugin's sources.
 * Most inputs are signed with the right key, or they would never get past the MAC.
 *
 * Usage: fuzz_commands FOLDER_WITH_ZERO_KEY SINK_ADDRESS SEED RUNS
 * With -DLIBFUZZER -fsanitize=fuzzer, the first two are in FUZZ_FOLDER and FUZZ_SINK. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "bans.h"
#include "console.h"
#include "drops.h"
#include "mac.h"
#include "players.h"
#include "session.h"

enum { PLAYERS = 4, LOADING_SLOT = 3 };

static edict_t edicts[PLAYERS + 1];
static classic_client_t client;
static game_export_t exports = {GAME_API_CLASSIC,
                                .entities = {edicts, sizeof *edicts, PLAYERS + 1, PLAYERS + 1}};
static mac_key_t key;
static unsigned long kicks_queued;

static cvar_t *check_trigger(const char *name, const char *value) {
    int slot = -1;
    char expected[32];
    sscanf(name, "q2sentry_kick_%d", &slot);
    snprintf(expected, sizeof expected, "kick %d", slot);
    assert(slot >= 0 && slot < PLAYERS && slot != LOADING_SLOT);
    assert(!value[0] || !strcmp(value, expected));
    return NULL;
}

static void check_command(const char *text) {
    static const char start[] = "\n$q2sentry_kick_";
    assert(!strncmp(text, start, strlen(start)));
    assert(!strcmp(text + strlen(start) + strspn(text + strlen(start), "0123456789"), "\n"));
    kicks_queued++;
}

static void discard(edict_t *to, int level, const char *format, ...) {}

static cvar_t *no_cvar(const char *name, const char *value, int flags) { return NULL; }

static void start(const char *folder, const char *sink) {
    char problem[PROBLEM_SIZE];
    snprintf(settings.folder, sizeof settings.folder, "%s", folder);
    snprintf(settings.to, sizeof settings.to, "%s", sink);
    engine = (game_import_t){.cprintf = discard,
                             .cvar = no_cvar,
                             .cvar_forceset = check_trigger,
                             .AddCommandString = check_command};
    game_start(&exports);
    key = mac_prepare((uint8_t[WIRE_KEY]){0});
    if (!session_open(problem))
        abort();
    for (int slot = 0; slot < PLAYERS; slot++) {
        edicts[slot + 1] = (edict_t){.client = &client, .inuse = slot != LOADING_SLOT};
        players_connected(&edicts[slot + 1], "127.0.0.1", "x;quit\n");
        if (slot != LOADING_SLOT)
            players_began(&edicts[slot + 1]);
    }
}

/* The first byte chooses how much of a good envelope the rest is given. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    static uint64_t sequence, nonce = 1;
    if (!entities)
        start(getenv("FUZZ_FOLDER"), getenv("FUZZ_SINK"));
    if (size == 0)
        return 0;
    uint8_t mode = *input++;
    size--;
    bool raw = mode % 16 == 0, hello = !raw && mode & 16;
    nonce += mode >= 248;

    size_t total = raw ? size : WIRE_HEADER + 11 * hello + size + WIRE_MAC;
    uint8_t *datagram = malloc(total + !total), *at = datagram; /* Exact, so overruns show. */
    if (!raw) {
        at = put_u32(put_u32(at, 0x59533251), WIRE_VERSION | FROM_SIDECAR << 8);
        at = put_u64(put_u64(put_u64(at, link_status()->load_id), nonce), ++sequence);
    }
    if (hello)
        at = put_u64(put_u16(put_u8(at, RECORD_HELLO), 8),
                     link_status()->sent + drops_total(DROP_UNSENT));
    memcpy(at, input, size);
    if (!raw)
        mac_sign(&key, datagram, total - WIRE_MAC, datagram + total - WIRE_MAC);
    link_receive(datagram, total, &session_listener);
    free(datagram);

    if (mode % 16 == 1) {
        session_frame_end();
        console_report();
        bans_refusal("\\name\\x\\ip\\127.0.0.1:1");
    }
    return 0;
}

#ifndef LIBFUZZER
/* Small numbers make plausible slots and connections. */
static uint8_t some_byte(void) {
    return (uint8_t)(rand() % 8 ? (rand() % 3 ? 0 : rand() % 5) : rand());
}

static size_t invent(uint8_t *input, size_t room) {
    uint8_t *at = put_u8(input, (uint8_t)rand());
    while (rand() % 8 && at + 400 < input + room) {
        uint8_t type = (uint8_t)(rand() % 8 ? RECORD_HELLO + rand() % 5 : rand());
        uint16_t size = (uint16_t)(rand() % 2 ? 14 : rand() % (rand() % 8 ? 20 : 390));
        at = put_u16(put_u8(at, type), rand() % 32 ? size : (uint16_t)rand());
        while (size--)
            at = put_u8(at, some_byte());
    }
    size_t size = (size_t)(at - input);
    return rand() % 16 ? size : (size_t)rand() % (size + 1);
}

int main(int argc, char **argv) {
    assert(argc == 5);
    start(argv[1], argv[2]);
    srand((unsigned)atoi(argv[3]));
    uint8_t input[1800];
    for (long runs = atol(argv[4]); runs > 0; runs--)
        LLVMFuzzerTestOneInput(input, invent(input, sizeof input));
    printf("%lu %lu\n", kicks_queued, (unsigned long)drops_total(DROP_REFUSED));
    session_close();
    return 0;
}
#endif
