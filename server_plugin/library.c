#include "library.h"

#include <errno.h>

#define CURE "Run `q2sentry plugin install --real-library FILE`."

/* How the installer, and another copy of the plugin, recognise this file. */
EXPORTED const char q2sentry_plugin_mark[] = "q2sentry proxy game library";

static void *library;

/* Linux calls a library for another processor "No such file", so look for ourselves. */
static bool explain(const char *path, char problem[PROBLEM_SIZE]) {
    fail(problem, "cannot load the game library: %s", system_error());
    architecture_t theirs, ours;
    if (!system_architecture_of(path, &theirs))
        return fail(problem, "cannot load the game library %s: %s. " CURE, path,
                    errno ? strerror(errno) : "it is not a " SYSTEM_NAME " library");
    if (system_own_architecture(&ours) &&
        (ours.bits != theirs.bits || strcmp(ours.processor, theirs.processor)))
        fail(problem,
             "the game library %s has the wrong architecture: it is %d-bit %s, and this server is "
             "%d-bit %s. Get a build of the mod that matches the server.",
             path, theirs.bits, theirs.processor, ours.bits, ours.processor);
    return false;
}

static bool open_library(char problem[PROBLEM_SIZE]) {
    char path[2 * PATH_SIZE + 1];
    bool absolute = system_is_absolute(settings.library);
    snprintf(path, sizeof path, "%s%s%s", absolute ? "" : settings.folder, absolute ? "" : "/",
             settings.library);
    if (!(library = system_library_open(path)))
        return explain(path, problem);
    if (system_library_symbol(library, "q2sentry_plugin_mark"))
        return fail(problem, "%s is the plugin itself, not a game library. " CURE, path);
    if (!system_library_symbol(library, "GetGameAPI"))
        return fail(problem, "%s is no game library: it has no GetGameAPI. " CURE, path);
    return true;
}

game_export_t *library_start(game_import_t *imports, char problem[PROBLEM_SIZE]) {
    library_close();
    if (!open_library(problem)) {
        library_close();
        return NULL;
    }
    game_export_t *(*entry)(game_import_t *) = system_library_symbol(library, "GetGameAPI");
    game_export_t *exports = entry(imports);
    if (!exports)
        fail(problem, "the game library %s refused to start", settings.library);
    return exports;
}

const void *library_extension(const void *imports) {
    const void *(*entry)(const void *) =
        library ? system_library_symbol(library, "GetGameAPIEx") : NULL;
    return entry ? entry(imports) : NULL;
}

void library_close(void) {
    if (library)
        system_library_close(library);
    library = NULL;
}
