#include "game.h"

#include <stddef.h>
#include <string.h>

enum { MAX_FRAMES_PER_TICK = 6 };

game_import_t engine;
const game_export_t *mod;

static struct { const cvar_t *mod_features, *engine_features, *fps, *dedicated, *port; } cvars;

static int whole(const cvar_t *cvar) {
    return cvar && cvar->value > 0 && cvar->value < 1e9f ? (int)cvar->value : 0;
}

void game_find_cvars(void) {
    /* Without a default value, asking does not create them. */
    cvars.mod_features = engine.cvar("g_features", NULL, 0);
    cvars.engine_features = engine.cvar("sv_features", NULL, 0);
    cvars.fps = engine.cvar("sv_fps", NULL, 0);
    cvars.dedicated = engine.cvar("dedicated", NULL, 0);
    cvars.port = engine.cvar("net_port", NULL, 0); /* q2pro's name for it */
    /* Yamagi's newer servers answer only when given a default. Nothing above matters there. */
    if (!whole(cvars.port))
        cvars.port = engine.cvar("port", "27910", 0);
}

bool game_has_feature(int bit) {
    return whole(cvars.mod_features) & whole(cvars.engine_features) & bit;
}

bool game_is_dedicated(void) { return whole(cvars.dedicated); }

int game_frames_per_tick(void) {
    /* sv_fps can be set on a server that runs at 10 Hz all the same. */
    int frames = game_has_feature(FEATURE_VARIABLE_FPS) ? whole(cvars.fps) / 10 : 1;
    return frames < 1 ? 1 : frames > MAX_FRAMES_PER_TICK ? MAX_FRAMES_PER_TICK : frames;
}

int game_port(void) { return whole(cvars.port); }

edict_t *game_edict(int number) {
    return (edict_t *)((char *)mod->edicts + (size_t)number * (size_t)mod->edict_size);
}

int game_edict_number(const edict_t *ent) {
    if (!ent || !mod->edicts || mod->edict_size <= 0)
        return -1;
    uintptr_t number = ((uintptr_t)ent - (uintptr_t)mod->edicts) / (uintptr_t)mod->edict_size;
    return number < (uintptr_t)mod->max_edicts ? (int)number : -1;
}

/* The two layouts have the same field names at different offsets. */
#define READ_CLIENT(type)                                                                          \
    do {                                                                                           \
        const type *client = ent->client;                                                          \
        pm_type = client->pm_type;                                                                 \
        has_origin = client->origin[0] || client->origin[1] || client->origin[2];                  \
        memcpy(view.angles, client->view_angles, sizeof view.angles);                              \
        memcpy(view.delta_angles, client->delta_angles, sizeof view.delta_angles);                 \
        view.eye_height = client->view_offset[2];                                                  \
        view.teleporting = client->pm_flags & PMF_TIME_TELEPORT;                                   \
        view.gun_index = client->gun_index;                                                        \
        view.gun_frame = client->gun_frame;                                                        \
        view.health = client->stats[STAT_HEALTH];                                                  \
        view.armor = client->stats[STAT_ARMOR];                                                    \
        view.ping_ms = client->ping;                                                               \
    } while (0)

player_view_t game_view(const edict_t *ent, bool mod_bot) {
    player_view_t view = {.state = STATE_NOT_IN_PLAY};
    if (!ent->client || !ent->inuse)
        return view;

    int pm_type;
    bool has_origin;
    if (mod->apiversion == GAME_API_WIDE)
        READ_CLIENT(wide_client_t);
    else
        READ_CLIENT(classic_client_t);
    memcpy(view.origin, ent->s.origin, sizeof view.origin);

    /* Some bots never fill in their player state, and leave misleading values in it. */
    bool view_unset = view.angles[YAW] == 0 && view.angles[PITCH] == 0;
    if (mod_bot && (!has_origin || view_unset)) {
        memcpy(view.angles, ent->s.angles, sizeof view.angles);
        view.teleporting = false;
        if (pm_type != PM_FREEZE)
            pm_type = (ent->svflags & SVF_DEADMONSTER) || ent->maxs[2] < 0 ? PM_DEAD : PM_NORMAL;
    }

    if (ent->solid != SOLID_BBOX) /* A chase camera copies even its target's death. */
        return view;
    if (pm_type == PM_DEAD || pm_type == PM_GIB)
        view.state = STATE_DEAD;
    else if (pm_type == PM_NORMAL)
        view.state = STATE_PLAYING;
    return view;
}
