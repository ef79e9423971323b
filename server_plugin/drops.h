/* Counts what the plugin had to let go, since it was loaded. */
#ifndef Q2SENTRY_DROPS_H
#define Q2SENTRY_DROPS_H

#include <stdint.h>

/* In the order of the DROPS record, so a new reason goes last. */
typedef enum {
    DROP_UNSENT,
    DROP_REFUSED,
    DROP_BAD_RECORD,
    DROP_NO_SLOT,
    DROP_BAD_POSITION,
    DROP_LEAVE_QUEUE_FULL,
    DROP_KICK_QUEUE_FULL,
    DROP_HIT_QUEUE_FULL,
    DROP_ATTACKER_LEFT,
    DROP_BAD_HIT,
    DROP_COMMAND_FLOOD,
    DROP_REASONS,
} drop_t;

void drops_clear(void);
void drops_count(drop_t reason);
uint64_t drops_total(drop_t reason);
const char *drops_word(drop_t reason);

#endif
