/* A proxy game library that times the plugin's own share of each frame. It stands in three places:
 *
 *     engine | front | plugin | middle | nothing | back | mod
 *
 * Each place hooks the calls in both directions, and notes whose time begins. Every call that
 * crosses the plugin also crosses `nothing`, so the time found there is the stopwatch's own cost,
 * taken at the same moments. What the plugin asks of the engine for itself stays the plugin's time.
 *
 * The engine must load this file, and so must the plugin as its mod. STOPWATCH_PLUGIN and
 * STOPWATCH_MOD name the other two libraries. STOPWATCH_OUTPUT gets a line for each frame, with the
 * nanoseconds in the plugin, in nothing, and in the mod with the engine's work for it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "game_abi.h"

typedef enum { ENGINE, PLUGIN, NOTHING, MOD, ZONES } zone_t;

static FILE *output;
static long long spent[ZONES], since;
static zone_t current;
static bool mod_is_asking; /* The next call that the plugin makes to the engine is the mod's. */

__attribute__((noinline)) static zone_t enter(zone_t next) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long long now = time.tv_sec * 1000000000LL + time.tv_nsec;
    zone_t left = current;
    spent[left] += now - since;
    since = now;
    current = next;
    return left;
}

/* Takes the zone in front of a place. */
static zone_t enter_towards_engine(zone_t zone) {
    bool asked = mod_is_asking;
    mod_is_asking = zone != ENGINE;
    return enter(zone != ENGINE ? zone : asked ? MOD : PLUGIN);
}

static void leave(const zone_t *back_to) { enter(*back_to); }

/* Until the function returns. */
#define INTO(entering) __attribute__((cleanup(leave))) zone_t back_to = entering

#define EXPORT(place, zone, name, parameters, arguments)                                           \
    static void place##_##name parameters {                                                        \
        INTO(enter(zone + 1));                                                                     \
        place##_exports.name arguments;                                                            \
    }

#define IMPORT(place, zone, type, name, parameters, arguments)                                     \
    static type place##_##name parameters {                                                        \
        INTO(enter_towards_engine(zone));                                                          \
        return place##_imports.name arguments;                                                     \
    }

/* These are all that the plugin hooks and that a frame calls. Each place has its own copy of the
 * code, so that the processor predicts the same of each. */
#define PLACE(place, zone)                                                                         \
    static game_import_t place##_imports;                                                          \
    static game_export_t place##_exports;                                                          \
    EXPORT(place, zone, ClientThink, (edict_t * ent, usercmd_t * command), (ent, command))         \
    EXPORT(place, zone, ClientCommand, (edict_t * ent), (ent))                                     \
    EXPORT(place, zone, RunFrame, (void), ())                                                      \
    IMPORT(place, zone, trace_t, trace,                                                            \
           (const float *from, const float *mins, const float *maxs, const float *to,              \
            edict_t *ignored, int mask),                                                           \
           (from, mins, maxs, to, ignored, mask))                                                  \
    IMPORT(place, zone, void, linkentity, (edict_t * ent), (ent))                                  \
    IMPORT(place, zone, int, modelindex, (const char *name), (name))                               \
    IMPORT(place, zone, void, configstring, (int index, const char *text), (index, text))          \
    IMPORT(place, zone, void, WriteByte, (int value), (value))                                     \
    IMPORT(place, zone, void, WritePosition, (const float *point), (point))                        \
                                                                                                   \
    static game_export_t *place(game_import_t *imports, entry_t *next) {                           \
        place##_imports = *imports;                                                                \
        imports->trace = place##_trace;                                                            \
        imports->linkentity = place##_linkentity;                                                  \
        imports->modelindex = place##_modelindex;                                                  \
        imports->configstring = place##_configstring;                                              \
        imports->WriteByte = place##_WriteByte;                                                    \
        imports->WritePosition = place##_WritePosition;                                            \
        game_export_t *exports = next(imports);                                                    \
        place##_exports = *exports;                                                                \
        exports->ClientThink = place##_ClientThink;                                                \
        exports->ClientCommand = place##_ClientCommand;                                            \
        exports->RunFrame = place##_RunFrame;                                                      \
        return exports;                                                                            \
    }

typedef game_export_t *entry_t(game_import_t *);

PLACE(front, ENGINE)
PLACE(middle, PLUGIN)
PLACE(back, NOTHING)

static entry_t *load(const char *variable) {
    return dlsym(dlopen(getenv(variable), RTLD_NOW), "GetGameAPI");
}

static game_export_t *start_back(game_import_t *imports) {
    return back(imports, load("STOPWATCH_MOD"));
}

static void run_frame_and_report(void) {
    front_RunFrame();
    fprintf(output, "%lld %lld %lld\n", spent[PLUGIN], spent[NOTHING], spent[MOD]);
    spent[PLUGIN] = spent[NOTHING] = spent[MOD] = 0;
}

game_export_t *GetGameAPI(game_import_t *imports) {
    if (output) /* The plugin is calling. */
        return middle(imports, start_back);
    output = fopen(getenv("STOPWATCH_OUTPUT"), "w");
    setlinebuf(output);
    game_export_t *exports = front(imports, load("STOPWATCH_PLUGIN"));
    exports->RunFrame = run_frame_and_report;
    return exports;
}
