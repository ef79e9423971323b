/* One sample of every player at every tick. */
#ifndef Q2SENTRY_SAMPLING_H
#define Q2SENTRY_SAMPLING_H

#include "players.h"

void sampling_count_command(player_t *player, const usercmd_t *command);
/* After every frame, since a teleport's event lasts only one. */
void sampling_notice_jumps(void);
/* `wall_ms` is how long the tick really took. */
void sampling_write(uint32_t tick, uint64_t wall_ms);

#endif
