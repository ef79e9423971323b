/* The binary interface between a Quake 2 engine and its game library, as far as the plugin uses it.
 * Game API 3, 4 and 3302 share all of it except the player state and the end of the mod's table. */
#ifndef Q2SENTRY_GAME_ABI_H
#define Q2SENTRY_GAME_ABI_H

#include "system.h"

enum { GAME_API_CLASSIC = 3, GAME_API_AQTION = 4, GAME_API_WIDE = 3302 };

enum { PITCH, YAW, ROLL };
enum { PM_NORMAL, PM_SPECTATOR, PM_DEAD, PM_GIB, PM_FREEZE };
enum { PMF_TIME_TELEPORT = 32 };
enum { SOLID_NOT, SOLID_TRIGGER, SOLID_BBOX, SOLID_BSP };
enum { SVF_NOCLIENT = 1, SVF_DEADMONSTER = 2 };
enum { EV_PLAYER_TELEPORT = 6, EV_OTHER_TELEPORT = 7 };
enum { STAT_HEALTH = 1, STAT_ARMOR = 5, STAT_FRAGS = 14 };
enum { MODEL_OF_SKIN = 255 }; /* As an index: whichever model the player's skin has. */
enum { CS_MAP_CHECKSUM = 31, CS_EXTENDED_MAP_CHECKSUM = 61 };
enum { PRINT_HIGH = 2, PRINT_CHAT = 3 };
enum { MAX_CLIENTS = 256, MAX_EDICTS = 8192, MAX_USERINFO = 512 };

/* Bits of the cvars g_features (what the mod can do) and sv_features (what the engine can). */
enum {
    FEATURE_VARIABLE_FPS = 1 << 11,
    FEATURE_EXTRA_USERINFO = 1 << 12,
    FEATURE_IPV6 = 1 << 13,
    FEATURE_EXTENDED_LIMITS = 1 << 15,
};

typedef float vec3_t[3];

typedef struct {
    const char *name, *string, *latched_string;
    int flags, modified;
    float value;
} cvar_t;

typedef struct {
    int number;
    vec3_t origin, angles, old_origin;
    int modelindex, more_models[3];
    int frame, skinnum, effects, renderfx, solid, sound, event;
} entity_state_t;

/* The shared start of an entity. The mod's private fields follow, so step by edict_size. */
typedef struct edict {
    entity_state_t s;
    const void *client; /* One of the client types below; NULL unless it is a player */
    int inuse, linkcount;
    void *area_links[2];
    int visibility[20];
    int svflags;
    vec3_t mins, maxs, absmin, absmax, size;
    int solid, clipmask;
    struct edict *owner;
} edict_t;

typedef struct {
    int pm_type;
    int16_t origin[3], velocity[3];
    uint8_t pm_flags, pm_time;
    int16_t gravity, delta_angles[3];
    vec3_t view_angles, view_offset, kick_angles, gun_angles, gun_offset;
    int gun_index, gun_frame;
    int rendering[6];
    int16_t stats[32];
    int ping;
} classic_client_t;

typedef struct {
    int pm_type;
    int16_t origin[3], velocity[3];
    uint8_t pm_flags, pm_time;
    int16_t gravity, delta_angles[3];
    int16_t action_flags, timestamp;
    uint8_t leg_hits;
    vec3_t view_angles, view_offset, kick_angles, gun_angles, gun_offset;
    int gun_index, gun_frame;
    int rendering[6];
    int16_t stats[32];
    int ping;
} aqtion_client_t;

typedef struct {
    int pm_type;
    int32_t origin[3], velocity[3];
    uint16_t pm_flags, pm_time;
    int16_t gravity, delta_angles[3];
    vec3_t view_angles, view_offset, kick_angles, gun_angles, gun_offset;
    int gun_index, gun_frame;
    int rendering[29];
    int16_t stats[64];
    int ping;
} wide_client_t;

/* AQtion's has the same version number. */
typedef struct {
    int pm_type;
    int32_t origin[3], velocity[3];
    uint16_t pm_flags, pm_time;
    int16_t gravity, delta_angles[3];
    int16_t action_flags, timestamp;
    uint8_t leg_hits;
    vec3_t view_angles, view_offset, kick_angles, gun_angles, gun_offset;
    int gun_index, gun_frame;
    int rendering[25];
    float field_of_view; /* Where wide_client_t has a reserved 0. */
    int more_rendering[3];
    int16_t stats[64];
    int ping;
} aqtion_wide_client_t;

_Static_assert(sizeof(classic_client_t) == 184 + 4, "API 3 has a 184-byte player state");
_Static_assert(sizeof(aqtion_client_t) == 188 + 4, "API 4 has a 188-byte player state");
_Static_assert(sizeof(wide_client_t) == 352 + 4, "API 3302 has a 352-byte player state");
_Static_assert(sizeof(aqtion_wide_client_t) == 360 + 4, "AQtion's API 3302 has 360 bytes");

typedef struct {
    uint8_t msec, buttons;
    int16_t angles[3], forward, side, up;
    uint8_t impulse, light_level;
} usercmd_t;

typedef struct {
    int allsolid, startsolid;
    float fraction;
    vec3_t endpos;
    struct {
        vec3_t normal;
        float dist;
        uint8_t type, signbits, padding[2];
    } plane;
    const void *surface;
    int contents;
    edict_t *ent;
} trace_t;

/* Stands for table entries that the plugin never calls. */
typedef void (*unused_t)(void);

typedef struct {
    unused_t bprintf, dprintf;
    void (*cprintf)(edict_t *to, int level, const char *format, ...) PRINTF_LIKE(3, 4);
    unused_t centerprintf, sound, positioned_sound;
    void (*configstring)(int index, const char *value);
    void (*error)(const char *format, ...) PRINTF_LIKE(1, 2);
    int (*modelindex)(const char *name);
    unused_t soundindex, imageindex;
    void (*setmodel)(edict_t *ent, const char *name);
    trace_t (*trace)(const float *start, const float *mins, const float *maxs, const float *end,
                     edict_t *ignored, int content_mask);
    unused_t pointcontents, inPVS, inPHS, SetAreaPortalState, AreasConnected;
    void (*linkentity)(edict_t *ent);
    unused_t unlinkentity, BoxEdicts, Pmove;
    void (*multicast)(const float *origin, int to);
    void (*unicast)(edict_t *to, int reliable);
    unused_t WriteChar;
    void (*WriteByte)(int value);
    void (*WriteShort)(int value);
    unused_t WriteLong, WriteFloat, WriteString;
    void (*WritePosition)(const float *position);
    void (*WriteDir)(const float *direction);
    unused_t WriteAngle, TagMalloc, TagFree, FreeTags;
    cvar_t *(*cvar)(const char *name, const char *default_value, int flags);
    unused_t cvar_set;
    cvar_t *(*cvar_forceset)(const char *name, const char *value);
    int (*argc)(void);
    const char *(*argv)(int index);
    unused_t args;
    void (*AddCommandString)(const char *text);
    unused_t DebugGraph;
} game_import_t;

/* The start of what q2pro passes to GetGameAPIEx. */
typedef struct {
    uint32_t version, size;
    unused_t local_sound;
    const char *(*get_configstring)(int index);
} extended_import_t;

typedef struct {
    edict_t *edicts; /* NULL until Init */
    int edict_size, num_edicts, max_edicts;
} entities_t;

typedef struct {
    int apiversion;
    void (*Init)(void);
    void (*Shutdown)(void);
    void (*SpawnEntities)(const char *map, const char *contents, const char *spawn_point);
    unused_t WriteGame, ReadGame, WriteLevel, ReadLevel;
    int (*ClientConnect)(edict_t *ent, char *userinfo);
    void (*ClientBegin)(edict_t *ent);
    void (*ClientUserinfoChanged)(edict_t *ent, char *userinfo);
    void (*ClientDisconnect)(edict_t *ent);
    void (*ClientCommand)(edict_t *ent);
    void (*ClientThink)(edict_t *ent, usercmd_t *command);
    void (*RunFrame)(void);
    void (*ServerCommand)(void);
    entities_t entities; /* Some builds of API 4 have one more function before this. */
} game_export_t;

EXPORTED game_export_t *GetGameAPI(game_import_t *imports);
/* Optional, and called by q2pro only: between GetGameAPI and Init. */
EXPORTED const void *GetGameAPIEx(const extended_import_t *imports);

#endif
