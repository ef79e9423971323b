#include "link.h"

#include <stdlib.h>

#include "drops.h"
#include "mac.h"

#define MAGIC "Q2SY"

enum { MAX_DATAGRAMS_PER_POLL = 16 };

static struct {
    link_status_t status;
    mac_key_t key;
    uint64_t nonce;
    uint64_t last_sent, last_answered; /* Our sequence numbers. */
    uint64_t last_received;            /* The sidecar's, under the current nonce. */
    /* Full datagrams wait to be signed together. The one after them has `used` bytes so far. */
    size_t full, used;
    mac_job_t jobs[MAC_AT_ONCE];
    uint8_t datagrams[MAC_AT_ONCE][WIRE_MAX_DATAGRAM];
} state;

static bool choose_sidecar(const char *address) {
    char text[sizeof settings.to];
    strcpy(text, address);
    char *host = text, *port = strrchr(text, ':'), *port_end;
    if (!port || port == text)
        return false;
    if (host[0] == '[' && port[-1] == ']') {
        host++;
        port[-1] = 0;
    }
    *port++ = 0;
    long number = strtol(port, &port_end, 10);
    if (*port_end || number < 1 || number > UINT16_MAX)
        return false;
    return system_socket_choose_peer(strcmp(host, "localhost") ? host : "127.0.0.1", port);
}

bool link_open(char problem[PROBLEM_SIZE]) {
    link_close();
    uint8_t key[WIRE_KEY];
    if (!settings_read_key(key, problem))
        return false;
    state.key = mac_prepare(key);
    if (!choose_sidecar(settings.to))
        return fail(problem, "the sidecar's address \"%s\" is not IP:PORT", settings.to);
    if (!system_random(&state.status.load_id))
        return fail(problem, "cannot get random numbers: %s", system_error());
    return system_socket_open() || fail(problem, "cannot open a socket: %s", system_error());
}

void link_close(void) {
    system_socket_close();
    drops_clear();
    memset(&state, 0, sizeof state);
    state.used = WIRE_HEADER;
}

const link_status_t *link_status(void) { return &state.status; }

static uint8_t *put_preamble(uint8_t *at, uint8_t direction) {
    memcpy(at, MAGIC, 4);
    at = put_u16(put_u8(put_u8(at + 4, WIRE_VERSION), direction), 0);
    return put_u64(at, state.status.load_id);
}

static void send_full_ones(void) {
    for (size_t i = 0; i < state.full; i++)
        put_u64(put_u64(put_preamble(state.datagrams[i], FROM_PLUGIN), state.nonce),
                ++state.last_sent);
    mac_sign(&state.key, state.jobs, state.full);
    for (size_t i = 0; i < state.full; i++)
        if (system_socket_send(state.datagrams[i], state.jobs[i].size + WIRE_MAC))
            state.status.sent++;
        else
            drops_count(DROP_UNSENT);
    state.full = 0;
}

static void end_datagram(void) {
    uint8_t *datagram = state.datagrams[state.full];
    state.jobs[state.full++] = (mac_job_t){datagram, state.used, datagram + state.used};
    state.used = WIRE_HEADER;
    if (state.full == MAC_AT_ONCE)
        send_full_ones();
}

size_t link_rows_that_fit(size_t head_size, size_t row_size, size_t wanted) {
    size_t taken = state.used + WIRE_RECORD_HEADER + head_size + WIRE_MAC;
    if (taken + row_size > WIRE_MAX_DATAGRAM) {
        end_datagram();
        taken = WIRE_HEADER + WIRE_RECORD_HEADER + head_size + WIRE_MAC;
    }
    size_t rows = (WIRE_MAX_DATAGRAM - taken) / row_size;
    return rows < wanted ? rows : wanted;
}

uint8_t *link_record(uint8_t type, size_t size) {
    if (state.used + WIRE_RECORD_HEADER + size + WIRE_MAC > WIRE_MAX_DATAGRAM)
        end_datagram();
    uint8_t *at = state.datagrams[state.full] + state.used;
    uint8_t *body = put_u16(put_u8(at, type), (uint16_t)size);
    state.used += WIRE_RECORD_HEADER + size;
    return body;
}

void link_drops(void) {
    uint8_t *at = link_record(RECORD_DROPS, 8 * DROP_REASONS);
    for (drop_t reason = 0; reason < DROP_REASONS; reason++)
        at = put_u64(at, drops_total(reason));
}

void link_heartbeat(const heartbeat_t *heartbeat) {
    size_t size =
        30 + text_size(settings.name) + text_size(heartbeat->map) + text_size(heartbeat->hostname);
    uint8_t *at = put_u32(link_record(RECORD_HEARTBEAT, size), heartbeat->tick);
    at = put_u64(at, system_ms());
    at = put_u32(at, heartbeat->api);
    at = put_u16(at, clamp_u16(heartbeat->frames_per_second));
    at = put_u16(at, clamp_u16(heartbeat->port));
    at = put_u8(at, heartbeat->readable);
    at = put_text(put_text(at, settings.name), heartbeat->map);
    at = put_u8(put_u32(at, heartbeat->level), heartbeat->checksum.known);
    put_text(put_u32(at, heartbeat->checksum.value), heartbeat->hostname);
    link_drops();
}

void link_flush(void) {
    if (state.used > WIRE_HEADER)
        end_datagram();
    send_full_ones();
}

typedef struct {
    uint8_t type;
    size_t size;
    const uint8_t *body;
} record_t;

static bool next_record(const uint8_t **at, const uint8_t *end, record_t *record) {
    size_t left = (size_t)(end - *at);
    if (left < WIRE_RECORD_HEADER || left - WIRE_RECORD_HEADER < get_u16(*at + 1))
        return false;
    *record = (record_t){**at, get_u16(*at + 1), *at + WIRE_RECORD_HEADER};
    *at = record->body + record->size;
    return true;
}

static bool authentic(const uint8_t *datagram, size_t size) {
    uint8_t preamble[16];
    put_preamble(preamble, FROM_SIDECAR);
    return size >= WIRE_HEADER + WIRE_MAC && size <= WIRE_MAX_DATAGRAM &&
           !memcmp(datagram, preamble, sizeof preamble) &&
           mac_verify(&state.key, datagram, size - WIRE_MAC, datagram + size - WIRE_MAC);
}

static bool accept_datagram(const uint8_t *datagram, size_t size, const link_listener_t *listener) {
    if (!authentic(datagram, size))
        return false;
    uint64_t nonce = get_u64(datagram + 16), sequence = get_u64(datagram + 24), answers = 0;
    const uint8_t *at = datagram + WIRE_HEADER, *end = datagram + size - WIRE_MAC;
    record_t record;
    while (next_record(&at, end, &record))
        if (record.type == RECORD_HELLO && record.size >= 8)
            answers = get_u64(record.body);
    if (at != end || !nonce)
        return false;

    /* A captured HELLO answers an old datagram, so it cannot bring an old nonce back. */
    bool fresh_answer = answers > state.last_answered && answers <= state.last_sent;
    bool new_sidecar = nonce != state.nonce;
    if (new_sidecar ? !fresh_answer : sequence <= state.last_received)
        return false;
    if (fresh_answer)
        state.last_answered = answers;
    state.nonce = nonce;
    state.last_received = sequence;
    state.status.answered_ms = system_ms();

    if (new_sidecar)
        listener->new_sidecar();
    for (at = datagram + WIRE_HEADER; next_record(&at, end, &record);)
        listener->record(record.type, record.body, record.size);
    return true;
}

void link_receive(const uint8_t *datagram, size_t size, const link_listener_t *listener) {
    if (!accept_datagram(datagram, size, listener))
        drops_count(DROP_REFUSED);
}

void link_poll(const link_listener_t *listener) {
    uint8_t datagram[WIRE_MAX_DATAGRAM + 1];
    for (int i = 0; i < MAX_DATAGRAMS_PER_POLL; i++) {
        int size = system_socket_receive(datagram, sizeof datagram);
        if (size >= 0)
            link_receive(datagram, (size_t)size, listener);
        else if (size == SOCKET_EMPTY)
            return;
    }
}
