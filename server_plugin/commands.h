/* Queues every input command, and sends them once a tick: the COMMANDS record of docs/wire.md. */
#ifndef Q2SENTRY_COMMANDS_H
#define Q2SENTRY_COMMANDS_H

#include "players.h"

void commands_clear(void);
/* A new connection has taken this slot. */
void commands_reset(const player_t *player);
/* After the mod has run the command. */
void commands_add(const player_t *player, const usercmd_t *sent);
/* `phase` is the 256ths of the tick that have now run. */
void commands_frame_end(uint8_t phase);
void commands_write(uint32_t tick);

/* Since connecting, whether they were sent on or not. */
uint32_t commands_count(const player_t *player);
/* Whether something other than the player's hand moved the view at their last command. */
bool commands_disturbed(const player_t *player);

#endif
