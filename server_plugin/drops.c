#include "drops.h"

#include <string.h>

static const char *const WORDS[DROP_REASONS] = {
    [DROP_UNSENT] = "unsent",
    [DROP_REFUSED] = "refused",
    [DROP_BAD_RECORD] = "bad_record",
    [DROP_NO_SLOT] = "no_slot",
    [DROP_BAD_POSITION] = "bad_position",
    [DROP_LEAVE_QUEUE_FULL] = "leave_queue_full",
    [DROP_KICK_QUEUE_FULL] = "kick_queue_full",
    [DROP_HIT_QUEUE_FULL] = "hit_queue_full",
    [DROP_ATTACKER_LEFT] = "attacker_left",
    [DROP_BAD_HIT] = "bad_hit",
    [DROP_COMMAND_FLOOD] = "command_flood",
};

static uint64_t totals[DROP_REASONS];

void drops_clear(void) { memset(totals, 0, sizeof totals); }

void drops_count(drop_t reason) { totals[reason]++; }

uint64_t drops_total(drop_t reason) { return totals[reason]; }

const char *drops_word(drop_t reason) { return WORDS[reason]; }
