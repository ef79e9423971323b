/* A proxy game library that times the one behind it, named by STOPWATCH_LIBRARY.
 * It writes one line per frame to STOPWATCH_OUTPUT: the nanoseconds since the frame before that
 * were spent in ClientThink, ClientCommand and RunFrame. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "game_abi.h"

static game_export_t real;
static FILE *output;
static long long spent;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

#define TIMED(call) (spent -= now(), real.call, spent += now())

static void client_think(edict_t *ent, usercmd_t *command) { TIMED(ClientThink(ent, command)); }

static void client_command(edict_t *ent) { TIMED(ClientCommand(ent)); }

static void run_frame(void) {
    TIMED(RunFrame());
    fprintf(output, "%lld\n", spent);
    spent = 0;
}

game_export_t *GetGameAPI(game_import_t *imports) {
    output = fopen(getenv("STOPWATCH_OUTPUT"), "w");
    setlinebuf(output);
    void *library = dlopen(getenv("STOPWATCH_LIBRARY"), RTLD_NOW);
    game_export_t *(*entry)(game_import_t *) = dlsym(library, "GetGameAPI");
    game_export_t *exports = entry(imports);
    real = *exports;
    exports->ClientThink = client_think;
    exports->ClientCommand = client_command;
    exports->RunFrame = run_frame;
    return exports;
}
