/* A mod with no rules: `sv` commands place its players. Build with -DAPI=3, 4, 3302 or any other,
 * and -DEXTRA= the number of functions that its table has beyond the classic ones.
 * With -DAQTION=1, API 3302 is laid out as AQtion has it.
 * It writes the player state at offsets of its own, as a check on the plugin's structs. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "game_abi.h"

enum { EDICTS = 1100, MAXCLIENTS = 8 };
enum {
    VIEW_ANGLES = API == 3302 ? 40 + 8 * AQTION
                  : API == 4  ? 32
                              : 28,
    GUN = VIEW_ANGLES + 60,
    STATS = API == 3302 ? 224 + 8 * AQTION
            : API == 4  ? 124
                        : 120,
    FIELD_OF_VIEW = STATS - (API == 3302 ? 16 : 8),
    PING = API == 3302 ? 352 + 8 * AQTION
           : API == 4  ? 188
                       : 184,
};

static game_import_t gi;
static struct {
    int apiversion;
    void (*functions[15 + EXTRA])(void);
    entities_t entities;
} table;
static game_export_t *exports;
static struct {
    edict_t shared;
    char private[504];
} edicts[EDICTS];
static _Alignas(8) char clients[EDICTS][400];

static float number(int index) { return strtof(gi.argv(index), NULL); }

static char *client_of(const edict_t *ent) { return clients[ent->s.number]; }

static void init(void) {
    memset(edicts, 0, sizeof edicts);
    for (int i = 0; i < EDICTS; i++) {
        edicts[i].shared.s.number = i;
        edicts[i].shared.client = i >= 1 && i <= MAXCLIENTS ? clients[i] : NULL;
    }
    table.entities.edicts = &edicts[0].shared;
    table.entities.edict_size = sizeof edicts[0];
    table.entities.num_edicts = MAXCLIENTS + 1;
    table.entities.max_edicts = EDICTS;
}

static void nothing(void) {}

static void spawn_entities(const char *map, const char *entities, const char *spawn_point) {
    for (int i = 0; i < EDICTS; i++)
        edicts[i].shared.inuse = false;
}

static int client_connect(edict_t *ent, char *userinfo) {
    if (strstr(userinfo, "echo"))
        gi.cprintf(NULL, PRINT_HIGH, "mod got %s %s\n", userinfo, userinfo + strlen(userinfo) + 1);
    return !strstr(userinfo, "banned");
}

static void client_begin(edict_t *ent) {
    ent->client = client_of(ent);
    memcpy(client_of(ent) + FIELD_OF_VIEW, &(float){90}, sizeof(float));
    ent->inuse = true;
    ent->solid = SOLID_BBOX;
    ent->maxs[2] = 32;
    if (ent->s.number >= table.entities.num_edicts)
        table.entities.num_edicts = ent->s.number + 1;
}

static void client_disconnect(edict_t *ent) {
    ent->inuse = false;
    ent->solid = SOLID_NOT;
}

static void userinfo_changed(edict_t *ent, char *userinfo) {}

static void client_command(edict_t *ent) {}

static void client_think(edict_t *ent, usercmd_t *command) {}

static void wound(edict_t *by, const edict_t *victim, int effect) {
    gi.trace(by->s.origin, NULL, NULL, victim->s.origin, by, 0);
    gi.WriteByte(3);
    gi.WriteByte(effect);
    gi.WritePosition(by->client ? victim->s.origin : by->s.origin);
}

static void server_command(void) {
    const char *verb = gi.argv(1);
    edict_t *ent = &edicts[(int)number(2)].shared;
    if (!strcmp(verb, "bot")) { /* Through the table, as some mods do. */
        char userinfo[MAX_USERINFO] = "\\name\\bot";
        exports->ClientConnect(ent, userinfo);
        exports->ClientBegin(ent);
        gi.configstring(1312 + ent->s.number - 1, gi.argv(3));
    } else if (!strcmp(verb, "remove")) {
        client_disconnect(ent);
    } else if (!strcmp(verb, "body")) { /* x y z yaw */
        for (int axis = 0; axis < 3; axis++)
            ent->s.origin[axis] = number(3 + axis);
        ent->s.angles[YAW] = number(6);
    } else if (!strcmp(verb, "state")) { /* pm_type pitch yaw ping */
        int type = (int)number(3), ping = (int)number(6);
        vec3_t angles = {number(4), number(5), 0};
        memcpy(client_of(ent), &type, sizeof type);
        client_of(ent)[4] = 1; /* Any origin but 0. */
        memcpy(client_of(ent) + VIEW_ANGLES, angles, sizeof angles);
        memcpy(client_of(ent) + PING, &ping, sizeof ping);
    } else if (!strcmp(verb, "pm_type")) {
        client_of(ent)[0] = (char)number(3);
    } else if (!strcmp(verb, "event")) {
        ent->s.event = (int)number(3);
    } else if (!strcmp(verb, "solid")) {
        ent->solid = (int)number(3);
    } else if (!strcmp(verb, "wound")) { /* victim effect */
        wound(ent, &edicts[(int)number(3)].shared, (int)number(4));
    } else if (!strcmp(verb, "launch")) { /* owner */
        ent->inuse = true;
        ent->owner = &edicts[(int)number(3)].shared;
        gi.linkentity(ent);
    } else if (!strcmp(verb, "stat")) { /* index value */
        int16_t value = (int16_t)number(4);
        memcpy(client_of(ent) + STATS + 2 * (int)number(3), &value, sizeof value);
    } else if (!strcmp(verb, "model")) { /* path, after an entity that does not matter */
        gi.modelindex(gi.argv(3));
    } else if (!strcmp(verb, "gun")) { /* held [path of the one in view] */
        int index = gi.argv(4)[0] ? gi.modelindex(gi.argv(4)) : 0;
        memcpy(client_of(ent) + GUN, &index, sizeof index);
        ent->s.more_models[0] = 255;
        ent->s.skinnum = (int)number(3) << 8 | (ent->s.number - 1);
    } else if (!strcmp(verb, "features")) {
        gi.cprintf(NULL, PRINT_HIGH, "features %s\n", gi.cvar("g_features", "", 0)->string);
    } else if (!strcmp(verb, "queue")) { /* text, after an entity that does not matter */
        gi.AddCommandString(gi.argv(3));
    } else if (!strcmp(verb, "svflags")) {
        ent->svflags = (int)number(3);
    }
}

game_export_t *GetGameAPI(game_import_t *imports) {
    gi = *imports;
    table.apiversion = API;
    for (int i = 0; i < 15 + EXTRA; i++)
        table.functions[i] = nothing;
    exports = (game_export_t *)&table;
    exports->Init = init;
    exports->SpawnEntities = spawn_entities;
    exports->ClientConnect = client_connect;
    exports->ClientBegin = client_begin;
    exports->ClientUserinfoChanged = userinfo_changed;
    exports->ClientDisconnect = client_disconnect;
    exports->ClientCommand = client_command;
    exports->ClientThink = client_think;
    exports->ServerCommand = server_command;
    return exports;
}

/* Hands the engine's argument back, which shows that the call came through. */
const void *GetGameAPIEx(const extended_import_t *imports) { return imports; }
