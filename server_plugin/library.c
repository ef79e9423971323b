#include "library.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <stdio.h>

#define CURE "Run `q2sentry plugin install --real-library FILE`."

/* How the installer, and another copy of the plugin, recognise this file. */
EXPORTED const char q2sentry_plugin_mark[] = "q2sentry proxy game library";

static void *library;

typedef struct {
    int bits, machine;
} architecture_t;

/* False, with errno 0, if the file can be read but is no ELF file. */
static bool read_architecture(const char *path, architecture_t *found) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    Elf32_Ehdr header; /* The fields used here are the same in 64-bit files. */
    bool whole = fread(&header, sizeof header, 1, file) == 1;
    fclose(file);
    errno = 0;
    if (!whole || memcmp(header.e_ident, ELFMAG, SELFMAG))
        return false;
    *found = (architecture_t){header.e_ident[EI_CLASS] == ELFCLASS64 ? 64 : 32, header.e_machine};
    return true;
}

static const char *processor(architecture_t architecture) {
    switch (architecture.machine) {
    case EM_386:
    case EM_X86_64:
        return "x86";
    case EM_ARM:
    case EM_AARCH64:
        return "ARM";
    default:
        return "another processor";
    }
}

/* dlopen calls a library for another processor "No such file", so look for ourselves. */
static void explain(const char *path, const char *loader_said, char problem[PROBLEM_SIZE]) {
    architecture_t theirs, ours;
    if (!read_architecture(path, &theirs))
        fail(problem, "cannot load the game library %s: %s. " CURE, path,
             errno ? strerror(errno) : "it is not a Linux library");
    else if (read_architecture("/proc/self/exe", &ours) && memcmp(&ours, &theirs, sizeof ours))
        fail(problem,
             "the game library %s has the wrong architecture: it is %d-bit %s, and this server is "
             "%d-bit %s. Get a build of the mod that matches the server.",
             path, theirs.bits, processor(theirs), ours.bits, processor(ours));
    else
        fail(problem, "cannot load the game library: %s", loader_said);
}

static bool open_library(char problem[PROBLEM_SIZE]) {
    char path[2 * PATH_MAX + 1];
    bool absolute = settings.library[0] == '/';
    snprintf(path, sizeof path, "%s%s%s", absolute ? "" : settings.folder, absolute ? "" : "/",
             settings.library);
    /* Lazily, as q2pro does: old mods name functions that they never call and nobody has. */
    library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        explain(path, dlerror(), problem);
        return false;
    }
    if (dlsym(library, "q2sentry_plugin_mark"))
        return fail(problem, "%s is the plugin itself, not a game library. " CURE, path);
    if (!dlsym(library, "GetGameAPI"))
        return fail(problem, "%s is no game library: it has no GetGameAPI. " CURE, path);
    return true;
}

game_export_t *library_start(game_import_t *imports, char problem[PROBLEM_SIZE]) {
    library_close();
    if (!open_library(problem)) {
        library_close();
        return NULL;
    }
    game_export_t *(*entry)(game_import_t *) = dlsym(library, "GetGameAPI");
    game_export_t *exports = entry(imports);
    if (!exports)
        fail(problem, "the game library %s refused to start", settings.library);
    return exports;
}

const void *library_extension(const void *imports) {
    const void *(*entry)(const void *) = library ? dlsym(library, "GetGameAPIEx") : NULL;
    return entry ? entry(imports) : NULL;
}

void library_close(void) {
    if (library)
        dlclose(library);
    library = NULL;
}
