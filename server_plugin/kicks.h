/* Carries out the sidecar's kicks, and never on the wrong player. */
#ifndef Q2SENTRY_KICKS_H
#define Q2SENTRY_KICKS_H

#include "players.h"

typedef struct {
    uint32_t id, connection, last_valid_tick;
    uint16_t slot;
    /* A stalled game's ticks stand still, and by then the sidecar has given up. 0 for no limit. */
    uint64_t last_valid_ms;
    char notice[WIRE_MAX_NOTICE + 1]; /* For the player. */
} kick_request_t;

void kicks_request(const kick_request_t *request, uint32_t tick);
void kicks_connection_ended(const player_t *player);
void kicks_level_ending(void);
/* Calls off what is under way and forgets every id, as a new sidecar may use them again. */
void kicks_clear(void);
/* Once a tick: gives up on overdue kicks, and writes the results due. */
void kicks_tick(uint32_t tick);

#endif
