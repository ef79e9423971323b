/* What the proxy tells the code that observes hits and input commands. */
#ifndef Q2SENTRY_COMBAT_H
#define Q2SENTRY_COMBAT_H

#include "players.h"

/* Once per load, before everything else: resets all state and wraps entries of the table that the
 * mod will copy. Wrappers forward to `engine`, and can run before game_start.
 * The other functions are called only while the plugin is watching. */
void combat_wrap_imports(game_import_t *imports);
/* Before the mod spawns the level's entities. */
void combat_level_start(void);
/* A new connection has taken this slot. */
void combat_player_reset(const player_t *player);
/* Around the mod's ClientThink, for network clients. */
void combat_think_begin(const player_t *player);
void combat_think_end(const player_t *player, const usercmd_t *command);
/* Around the mod's RunFrame: up to six times a tick. */
void combat_frame_begin(void);
void combat_frame_end(uint32_t tick);
/* The library is shutting down, so hits wait no longer. Only this may call link_record. */
void combat_finish(uint32_t tick);

#endif
