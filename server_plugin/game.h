/* A read-only view of the running game, the same for every supported API. */
#ifndef Q2SENTRY_GAME_H
#define Q2SENTRY_GAME_H

#include <stdbool.h>

#include "game_abi.h"

extern game_import_t engine;     /* The engine's own functions, never the wrapped ones. */
extern const game_export_t *mod; /* The mod's live table. */

typedef enum { STATE_PLAYING, STATE_DEAD, STATE_NOT_IN_PLAY } play_state_t;

typedef struct {
    play_state_t state;
    vec3_t origin;
    vec3_t angles;           /* The view, in degrees; the body's, where a bot has no view. */
    float eye_height;        /* Above the origin. */
    int16_t delta_angles[3]; /* Added to a command's angles; the mod turns the view with them. */
    bool teleporting;        /* Held for a moment after a teleport or respawn. */
    int gun_index, gun_frame;
    int health, armor; /* As the HUD shows them. */
    int ping_ms;
} player_view_t;

/* Call once, after the mod's Init. */
void game_find_cvars(void);
/* Whether both the engine and the mod announce a FEATURE_ bit. */
bool game_has_feature(int bit);
bool game_is_dedicated(void);
int game_frames_per_tick(void);
int game_port(void);

edict_t *game_edict(int number);
/* -1 for NULL and for anything else outside the mod's array. */
int game_edict_number(const edict_t *ent);
/* An entity without a client is not in play. */
player_view_t game_view(const edict_t *ent, bool mod_bot);

#endif
