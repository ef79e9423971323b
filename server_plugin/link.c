#include "link.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "mac.h"

#define MAGIC "Q2SY"

enum { MAX_DATAGRAMS_PER_POLL = 16 };

static int socket_fd = -1;

static struct {
    link_status_t status;
    mac_key_t key;
    struct sockaddr_storage sidecar;
    socklen_t sidecar_size;
    bool connected;
    uint64_t nonce;
    uint64_t last_sent, last_answered; /* Our sequence numbers. */
    uint64_t last_received;            /* The sidecar's, under the current nonce. */
    size_t used;
    uint8_t datagram[WIRE_MAX_DATAGRAM];
} state;

uint64_t monotonic_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* Numbers only: looking up a host name could stall the server. */
static bool parse_address(const char *address) {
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

    struct addrinfo *found;
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = SOCK_DGRAM};
    if (getaddrinfo(strcmp(host, "localhost") ? host : "127.0.0.1", port, &hints, &found))
        return false;
    memcpy(&state.sidecar, found->ai_addr, found->ai_addrlen);
    state.sidecar_size = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

bool link_open(char problem[PROBLEM_SIZE]) {
    link_close();
    uint8_t key[WIRE_KEY];
    if (!settings_read_key(key, problem))
        return false;
    state.key = mac_prepare(key);
    if (!parse_address(settings.to))
        return fail(problem, "the sidecar's address \"%s\" is not IP:PORT", settings.to);
    if (getrandom(&state.status.load_id, sizeof state.status.load_id, 0) < 0)
        return fail(problem, "cannot get random numbers: %s", strerror(errno));
    socket_fd = socket(state.sidecar.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return socket_fd >= 0 || fail(problem, "cannot open a socket: %s", strerror(errno));
}

void link_close(void) {
    if (socket_fd >= 0)
        close(socket_fd);
    socket_fd = -1;
    memset(&state, 0, sizeof state);
    state.used = WIRE_HEADER;
}

const link_status_t *link_status(void) { return &state.status; }

size_t link_room(void) {
    size_t taken = state.used + WIRE_RECORD_HEADER + WIRE_MAC;
    return taken < WIRE_MAX_DATAGRAM ? WIRE_MAX_DATAGRAM - taken : 0;
}

uint8_t *link_record(uint8_t type, size_t size) {
    if (state.used + WIRE_RECORD_HEADER + size + WIRE_MAC > WIRE_MAX_DATAGRAM)
        link_flush();
    uint8_t *body = put_u16(put_u8(state.datagram + state.used, type), (uint16_t)size);
    state.used += WIRE_RECORD_HEADER + size;
    return body;
}

void link_heartbeat(const heartbeat_t *heartbeat) {
    size_t size = 21 + text_size(settings.name) + text_size(heartbeat->map);
    uint8_t *at = put_u32(link_record(RECORD_HEARTBEAT, size), heartbeat->tick);
    at = put_u64(at, monotonic_ms());
    at = put_u32(at, heartbeat->api);
    at = put_u16(at, clamp_u16(heartbeat->frames_per_second));
    at = put_u16(at, clamp_u16(heartbeat->port));
    at = put_u8(at, heartbeat->readable);
    put_text(put_text(at, settings.name), heartbeat->map);
}

static bool transmit(size_t size) {
    /* Connecting keeps strangers' datagrams out. It fails while the network is still down. */
    if (!state.connected)
        state.connected =
            !connect(socket_fd, (struct sockaddr *)&state.sidecar, state.sidecar_size);
    if (!state.connected)
        return false;
    if (send(socket_fd, state.datagram, size, 0) >= 0)
        return true;
    /* That error is about an earlier datagram, and this one has not been tried. */
    return errno == ECONNREFUSED && send(socket_fd, state.datagram, size, 0) >= 0;
}

static uint8_t *put_preamble(uint8_t *at, uint8_t direction) {
    memcpy(at, MAGIC, 4);
    at = put_u16(put_u8(put_u8(at + 4, WIRE_VERSION), direction), 0);
    return put_u64(at, state.status.load_id);
}

void link_flush(void) {
    if (state.used == WIRE_HEADER)
        return;
    put_u64(put_u64(put_preamble(state.datagram, FROM_PLUGIN), state.nonce), ++state.last_sent);
    mac_sign(&state.key, state.datagram, state.used, state.datagram + state.used);
    if (transmit(state.used + WIRE_MAC))
        state.status.sent++;
    else
        state.status.unsent++;
    state.used = WIRE_HEADER;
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
    state.status.answered_ms = monotonic_ms();

    if (new_sidecar)
        listener->new_sidecar();
    for (at = datagram + WIRE_HEADER; next_record(&at, end, &record);)
        listener->record(record.type, record.body, record.size);
    return true;
}

void link_receive(const uint8_t *datagram, size_t size, const link_listener_t *listener) {
    if (!accept_datagram(datagram, size, listener))
        state.status.refused++;
}

void link_poll(const link_listener_t *listener) {
    uint8_t datagram[WIRE_MAX_DATAGRAM + 1];
    for (int i = 0; state.connected && i < MAX_DATAGRAMS_PER_POLL; i++) {
        ssize_t size = recv(socket_fd, datagram, sizeof datagram, 0);
        if (size >= 0)
            link_receive(datagram, (size_t)size, listener);
        else if (errno != ECONNREFUSED)
            return;
    }
}
