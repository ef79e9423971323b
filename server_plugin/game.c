#include "game.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { Q2PRO_MAX_FPS = 60, MAX_FPS = 400, MAX_EDICT_SIZE = 1 << 20 };

game_import_t engine;
const entities_t *entities;
const extended_import_t *engine_extension;

static int api;
static bool on_r1q2, wide_as_aqtion;

static struct { const cvar_t *mod_features, *engine_features, *fps, *dedicated, *port, *host; } cvars;

int game_cvar_whole(const cvar_t *cvar) {
    return cvar && cvar->value > 0 && cvar->value < 1e9f ? (int)cvar->value : 0;
}

static void find_cvars(void) {
    /* Without a default value, asking does not create them. */
    cvars.mod_features = engine.cvar("g_features", NULL, 0);
    cvars.engine_features = engine.cvar("sv_features", NULL, 0);
    cvars.fps = engine.cvar("sv_fps", NULL, 0);
    cvars.dedicated = engine.cvar("dedicated", NULL, 0);
    cvars.port = engine.cvar("net_port", NULL, 0); /* q2pro's name for it */
    /* Yamagi's newer servers answer only when given a default. Nothing above matters there. */
    if (!game_cvar_whole(cvars.port))
        cvars.port = engine.cvar("port", "27910", 0);
    cvars.host = engine.cvar("hostname", "noname", 0);
    const cvar_t *version = engine.cvar("version", NULL, 0);
    on_r1q2 = version && strstr(version->string, "R1Q2");
}

const char *game_hostname(void) { return cvars.host ? cvars.host->string : ""; }

bool game_can_read(int version) {
    return version == GAME_API_CLASSIC || version == GAME_API_AQTION || version == GAME_API_WIDE;
}

/* Asked one function too late, this fails before it has read past the end of the table. */
static bool plausible(const entities_t *list) {
    return (uintptr_t)list->edicts > MAX_EDICT_SIZE && list->edict_size >= (int)sizeof(edict_t) &&
           list->edict_size <= MAX_EDICT_SIZE && list->num_edicts > 0 &&
           list->num_edicts <= list->max_edicts && list->max_edicts <= MAX_EDICTS;
}

bool game_start(const game_export_t *table) {
    find_cvars();
    api = table->apiversion;
    wide_as_aqtion = false;
    entities = &table->entities;
    if (api != GAME_API_AQTION)
        return true;
    /* AQtion took a function out of the table in 2024 and kept the version number. */
    const entities_t *after_it = (const void *)((const char *)entities + sizeof(unused_t));
    if (plausible(after_it))
        entities = after_it;
    return plausible(entities);
}

int game_api(void) { return api; }

bool game_has_feature(int bit) {
    return game_cvar_whole(cvars.mod_features) & game_cvar_whole(cvars.engine_features) & bit;
}

bool game_add_feature(int bit) {
    if (!(game_cvar_whole(cvars.engine_features) & bit) || !cvars.mod_features ||
        game_has_feature(bit))
        return false;
    char features[16];
    snprintf(features, sizeof features, "%d", game_cvar_whole(cvars.mod_features) | bit);
    engine.cvar_forceset("g_features", features);
    return true;
}

bool game_is_dedicated(void) { return game_cvar_whole(cvars.dedicated); }

static int within(int low, int value, int high) {
    return value < low ? low : value > high ? high : value;
}

int game_frames_per_second(void) {
    if (on_r1q2) /* It obeys sv_fps whatever the mod can do. */
        return within(1, game_cvar_whole(cvars.fps) ? game_cvar_whole(cvars.fps) : 10, MAX_FPS);
    /* Elsewhere sv_fps can be set on a server that runs at 10 Hz all the same. */
    if (!game_has_feature(FEATURE_VARIABLE_FPS))
        return 10;
    return within(10, game_cvar_whole(cvars.fps) / 10 * 10, Q2PRO_MAX_FPS);
}

int game_frames_per_tick(void) { return within(1, (game_frames_per_second() + 5) / 10, MAX_FPS); }

int game_port(void) { return game_cvar_whole(cvars.port); }

bool game_map_checksum(uint32_t *checksum) {
    const extended_import_t *extension = engine_extension;
    if (!extension || extension->size < sizeof *extension || !extension->get_configstring)
        return false;
    bool extended = game_has_feature(FEATURE_EXTENDED_LIMITS);
    const char *text =
        extension->get_configstring(extended ? CS_EXTENDED_MAP_CHECKSUM : CS_MAP_CHECKSUM);
    if (!text || !*text)
        return false;
    char *end;
    *checksum = (uint32_t)strtoll(text, &end, 10);
    return !*end;
}

edict_t *game_edict(int number) {
    return (edict_t *)((char *)entities->edicts + (size_t)number * (size_t)entities->edict_size);
}

int game_edict_number(const edict_t *ent) {
    if (!ent || !entities->edicts || entities->edict_size <= 0)
        return -1;
    uintptr_t number =
        ((uintptr_t)ent - (uintptr_t)entities->edicts) / (uintptr_t)entities->edict_size;
    return number < (uintptr_t)entities->max_edicts ? (int)number : -1;
}

bool game_has_body(const edict_t *ent) {
    return ent->solid == SOLID_BBOX || ent->solid == SOLID_TRIGGER;
}

/* No version or name tells AQtion's server from q2pro's, so the player state itself must. The answer
 * is kept for bots that leave theirs empty. */
static bool is_wide_as_aqtion(const aqtion_wide_client_t *client) {
    wide_as_aqtion |= client->field_of_view >= 1 && client->field_of_view <= 180;
    return wide_as_aqtion;
}

/* The layouts have the same field names at different offsets. */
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
        view.frags = client->stats[STAT_FRAGS];                                                    \
        view.ping_ms = client->ping;                                                               \
    } while (0)

player_view_t game_view(const edict_t *ent, bool mod_bot) {
    player_view_t view = {.state = STATE_NOT_IN_PLAY};
    if (!ent->client || !ent->inuse)
        return view;

    int pm_type;
    bool has_origin;
    if (api == GAME_API_WIDE && is_wide_as_aqtion(ent->client))
        READ_CLIENT(aqtion_wide_client_t);
    else if (api == GAME_API_WIDE)
        READ_CLIENT(wide_client_t);
    else if (api == GAME_API_AQTION)
        READ_CLIENT(aqtion_client_t);
    else
        READ_CLIENT(classic_client_t);
    memcpy(view.origin, ent->s.origin, sizeof view.origin);
    if (ent->s.more_models[0] == MODEL_OF_SKIN)
        view.held_model = ent->s.skinnum >> 8 & 0xff;

    /* Some bots never fill in their player state, and leave misleading values in it. */
    bool view_unset = view.angles[YAW] == 0 && view.angles[PITCH] == 0;
    if (mod_bot && (!has_origin || view_unset)) {
        memcpy(view.angles, ent->s.angles, sizeof view.angles);
        view.teleporting = false;
        if (pm_type != PM_FREEZE)
            pm_type = (ent->svflags & SVF_DEADMONSTER) || ent->maxs[2] < 0 ? PM_DEAD : PM_NORMAL;
    }

    /* A chase camera copies even its target's death, but has no body. Action's dead have one that
     * is not solid. */
    bool corpse = (ent->svflags & (SVF_DEADMONSTER | SVF_NOCLIENT)) == SVF_DEADMONSTER;
    if ((pm_type == PM_DEAD || pm_type == PM_GIB) && (game_has_body(ent) || corpse))
        view.state = STATE_DEAD;
    else if (pm_type == PM_NORMAL && game_has_body(ent))
        view.state = STATE_PLAYING;
    return view;
}

bool game_disturbed(const player_view_t *view, int16_t known_delta[3]) {
    bool turned = false;
    for (int axis = 0; axis < 3; axis++) { /* For so little, memcmp is much slower. */
        turned |= known_delta[axis] != view->delta_angles[axis];
        known_delta[axis] = view->delta_angles[axis];
    }
    return turned || view->teleporting || view->state != STATE_PLAYING;
}
