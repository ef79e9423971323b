/* Fuzzes what the plugin does with the sidecar's datagrams and with a saved list of bans. Link it
 * with the plugin's sources. Most inputs are signed with the right key, or they would never get
 * past the MAC.
 *
 * Usage: fuzz_commands FOLDER_WITH_ZERO_KEY SINK_ADDRESS SEED RUNS
 * tests/fuzz/run_plugin.py runs it under libFuzzer instead. */
#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "ban_list.h"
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
    int end = 0;
    sscanf(text, "\nmvdrecord q2sentry-case%*[0-9]-%*[0-9].mvd2%n", &end);
    if ((end && !strcmp(text + end, "\n")) || !strcmp(text, "\nmvdstop\n"))
        return;
    assert(!strncmp(text, start, strlen(start)));
    assert(!strcmp(text + strlen(start) + strspn(text + strlen(start), "0123456789"), "\n"));
    kicks_queued++;
}

/* It formats the text, so that one without an end shows. */
static void discard(edict_t *to, int level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    assert(vsnprintf(NULL, 0, format, arguments) < 2 * PATH_SIZE);
    va_end(arguments);
}

/* Those of a q2pro that can record demos. */
static cvar_t *find_cvar(const char *name, const char *value, int flags) {
    static cvar_t folder = {.string = settings.folder}, on = {.string = "1"};
    return !strcmp(name, "fs_gamedir") ? &folder : !strcmp(name, "sv_mvd_enable") ? &on : NULL;
}

static void start(const char *folder, const char *sink) {
    char problem[PROBLEM_SIZE];
    snprintf(settings.folder, sizeof settings.folder, "%s", folder);
    snprintf(settings.to, sizeof settings.to, "%s", sink);
    engine = (game_import_t){.cprintf = discard,
                             .cvar = find_cvar,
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

static void try_to_connect(void) {
    static const char *const addresses[] = {"127.0.0.1:1", "203.0.113.7:1", "[2001:db8::1]:1"};
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        char userinfo[MAX_USERINFO];
        snprintf(userinfo, sizeof userinfo, "\\name\\x\\ip\\%s", addresses[i]);
        const char *notice = bans_refusal(userinfo);
        if (notice)
            userinfo_refuse(userinfo, notice);
    }
}

/* The plugin's own lists have room to spare, so a read past the end would not show there. */
static void search_fenced(ban_list_t *list) {
    static const uint8_t addresses[][16] = {{[10] = 0xff, 0xff, 203, 0, 113, 7},
                                            {0x20, 0x01, 0x0d, 0xb8, [15] = 1}};
    enum { FENCE = 4096 };
    ASAN_POISON_MEMORY_REGION(list->bytes + list->size, FENCE);
    ban_list_is_whole(list);
    ban_list_any_in_force(list, 1);
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        const char *notice = ban_list_notice(list, addresses[i], 1);
        assert(!notice || strlen(notice) < list->size);
        ban_list_passes(list, addresses[i], "x");
    }
    ASAN_UNPOISON_MEMORY_REGION(list->bytes + list->size, FENCE);
}

/* An id that starts with an even byte is replaced by the right one. */
static void take_saved_bans(const uint8_t *input, size_t size) {
    static ban_list_t list;
    memcpy(list.bytes, input, list.size = size);
    if (size > BAN_LIST_ID && input[0] % 2 == 0)
        mac_sign(&key, &(mac_job_t){list.bytes + BAN_LIST_ID, size - BAN_LIST_ID, list.bytes}, 1);
    search_fenced(&list);

    char path[PATH_SIZE + 32];
    snprintf(path, sizeof path, "%s/.q2sentry.bans", settings.folder);
    bans_close();
    remove(path);
    FILE *file = fopen(path, "wb");
    fwrite(list.bytes, 1, size, file);
    fclose(file);
    bans_open();
    try_to_connect();
}

/* The first byte chooses how much of a good envelope the rest is given. */
static void take_datagram(const uint8_t *input, size_t size) {
    static uint64_t sequence, nonce = 1;
    if (size == 0)
        return;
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
        mac_sign(&key, &(mac_job_t){datagram, total - WIRE_MAC, datagram + total - WIRE_MAC}, 1);
    link_receive(datagram, total, &session_listener);
    free(datagram);

    if (mode % 16 == 1) {
        session_frame_end();
        console_report();
        try_to_connect();
    }
}

#ifdef LIBFUZZER /* The function to fuzz. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    (void)take_datagram, (void)take_saved_bans;
    if (!entities)
        start(getenv("FUZZ_FOLDER"), getenv("FUZZ_SINK"));
    LIBFUZZER(input, size);
    return 0;
}
#else
/* Small numbers make plausible slots and connections. */
static uint8_t some_byte(void) {
    return (uint8_t)(rand() % 8 ? (rand() % 3 ? 0 : rand() % 5) : rand());
}

static size_t invent(uint8_t *input, size_t room) {
    uint8_t *at = put_u8(input, (uint8_t)rand());
    while (rand() % 8 && at + 400 < input + room) {
        uint8_t type = (uint8_t)(rand() % 8 ? RECORD_HELLO + rand() % 6 : rand());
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
        (runs % 100 ? take_datagram : take_saved_bans)(input, invent(input, sizeof input));
    printf("%lu %lu\n", kicks_queued, (unsigned long)drops_total(DROP_REFUSED));
    session_close();
    return 0;
}
#endif
