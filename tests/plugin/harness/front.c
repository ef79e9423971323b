/* Another proxy, such as q2admin, in front of the library that -DBEHIND names. */
#include <dlfcn.h>

#include "game_abi.h"

game_export_t *GetGameAPI(game_import_t *imports) {
    game_export_t *(*entry)(game_import_t *) = dlsym(dlopen(BEHIND, RTLD_NOW), "GetGameAPI");
    game_export_t *volatile exports =
        entry(imports); /* No tail call, as a real one has work left. */
    return exports;
}

const void *GetGameAPIEx(const extended_import_t *imports) { return imports; }
