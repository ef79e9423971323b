/* A read-only view of the running game, the same for every supported API. */
#ifndef Q2SENTRY_GAME_H
#define Q2SENTRY_GAME_H

#include <stdbool.h>

#include "game_abi.h"

extern game_import_t engine;       /* The engine's own functions, never the wrapped ones. */
extern const entities_t *entities; /* Live, in the mod's table. NULL until game_start. */

extern const extended_import_t *engine_extension; /* NULL except on q2pro and its forks. */

typedef enum { STATE_PLAYING, STATE_DEAD, STATE_NOT_IN_PLAY } play_state_t;

typedef struct {
    play_state_t state;
    vec3_t origin;
    vec3_t angles;           /* The view, in degrees; the body's, where a bot has no view. */
    float eye_height;        /* Above the origin. */
    int16_t delta_angles[3]; /* Added to a command's angles; the mod turns the view with them. */
    bool teleporting;        /* Held for a moment after a teleport or respawn. */
    int gun_index, gun_frame;
    int held_model;           /* Which of the mod's hand-held models others see, from 1; else 0. */
    int health, armor, frags; /* As the HUD shows them. */
    int ping_ms;
} player_view_t;

/* 0 for one that is missing or negative. */
int game_cvar_whole(const cvar_t *cvar);
bool game_can_read(int api);
/* Call once, after the mod's Init. False if its table is laid out in no way that we know. */
bool game_start(const game_export_t *table);
int game_api(void);
const char *game_hostname(void);
/* Whether both the engine and the mod announce a FEATURE_ bit. */
bool game_has_feature(int bit);
/* Announces a bit for the mod. False, doing nothing, if the mod has it or the engine lacks it. */
bool game_add_feature(int bit);
bool game_is_dedicated(void);
int game_frames_per_second(void);
/* Rounded, as r1q2 takes any rate. */
int game_frames_per_tick(void);
int game_port(void);
/* False where the engine does not tell. */
bool game_map_checksum(uint32_t *checksum);

edict_t *game_edict(int number);
/* -1 for NULL and for anything else outside the mod's array. */
int game_edict_number(const edict_t *ent);
/* Where players may pass through each other, as in jump mods, they are SOLID_TRIGGER. */
bool game_has_body(const edict_t *ent);
/* An entity without a client is not in play. */
player_view_t game_view(const edict_t *ent, bool mod_bot);
/* Whether the game has moved the player's view since the last call with this `known_delta`. */
bool game_disturbed(const player_view_t *view, int16_t known_delta[3]);

#endif
