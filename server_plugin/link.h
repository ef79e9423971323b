/* Signed datagrams to and from the sidecar. Nothing here blocks, allocates or calls the engine. */
#ifndef Q2SENTRY_LINK_H
#define Q2SENTRY_LINK_H

#include "settings.h"
#include "wire.h"

typedef struct {
    uint64_t load_id;
    uint64_t sent;        /* Datagrams that the system took. */
    uint64_t answered_ms; /* When the sidecar was last heard; 0 for never. */
} link_status_t;

typedef struct {
    uint32_t tick, api;
    int frames_per_second, port;
    bool readable;
    const char *map, *hostname;
    uint32_t level; /* Counted from 1 in each load. */
    struct {
        bool known;
        uint32_t value;
    } checksum;
} heartbeat_t;

typedef struct {
    /* A sidecar that knows nothing yet has answered. Called before its records. */
    void (*new_sidecar)(void);
    void (*record)(uint8_t type, const uint8_t *body, size_t size);
} link_listener_t;

bool link_open(char problem[PROBLEM_SIZE]);
void link_close(void);
const link_status_t *link_status(void);

/* Appends a record and returns its body, all of which the caller must fill before the next call.
 * It is sent by the next link_flush at the latest. `size` is at most WIRE_MAX_RECORD. */
uint8_t *link_record(uint8_t type, size_t size);
/* How many of the wanted rows fit in one datagram after a record's head: at least one, since a
 * datagram that is too full is ended first. */
size_t link_rows_that_fit(size_t head_size, size_t row_size, size_t wanted);
/* Writes the counts of what was dropped, once there are any. Every heartbeat does. */
void link_drops(void);
void link_heartbeat(const heartbeat_t *heartbeat);
void link_flush(void);

/* Hands over the authentic, fresh records among a bounded number of waiting datagrams. */
void link_poll(const link_listener_t *listener);
void link_receive(const uint8_t *datagram, size_t size, const link_listener_t *listener);

#endif
