/* An engine with no world, for what q2ded cannot do: other APIs, other frame rates, q2pro's extras.
 * It obeys the lines of its standard input, and answers "sync" with "done".
 * It borrows the plugin's system.c to load libraries, so that it builds for Windows too. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "game_abi.h"

static char *words[16];
static int word_count;
static void *library;
static game_export_t *game;
static const entities_t *entities;

static struct {
    cvar_t shared;
    char name[64], value[128];
} cvars[64];

static edict_t *edict(int number) {
    return (edict_t *)((char *)entities->edicts + number * entities->edict_size);
}

static cvar_t *set_cvar(const char *name, const char *value) {
    int i = 0;
    while (cvars[i].name[0] && strcmp(cvars[i].name, name))
        i++;
    strcpy(cvars[i].name, name);
    strcpy(cvars[i].value, value);
    cvars[i].shared = (cvar_t){cvars[i].name, cvars[i].value, .value = strtof(value, NULL)};
    return &cvars[i].shared;
}

static cvar_t *get_cvar(const char *name, const char *value, int flags) {
    for (int i = 0; cvars[i].name[0]; i++)
        if (!strcmp(cvars[i].name, name))
            return &cvars[i].shared;
    return value ? set_cvar(name, value) : NULL;
}

static void print(edict_t *to, int level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

static void error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    exit(2);
}

static void configstring(int index, const char *value) {}

/* A ray strikes whoever stands exactly where it ends. */
static trace_t trace(const float *start, const float *mins, const float *maxs, const float *end,
                     edict_t *ignored, int content_mask) {
    trace_t result = {.fraction = 0.5f, .endpos = {end[0], end[1], end[2]}};
    for (int i = 1; i < entities->num_edicts && !result.ent; i++)
        if (edict(i)->inuse && !memcmp(edict(i)->s.origin, end, sizeof(vec3_t)))
            result.ent = edict(i);
    return result;
}

static void write_byte(int value) {}

static void write_position(const float *position) {}

static void link_entity(edict_t *ent) { ent->linkcount++; }

static int model_index(const char *path) {
    static char paths[64][64];
    int i = 1;
    while (paths[i][0] && strcmp(paths[i], path))
        i++;
    strcpy(paths[i], path);
    return i;
}

/* Also shows what the line would expand to. */
static void queue_command(const char *text) {
    char name[64] = "";
    sscanf(text, " $%63s", name);
    printf("queued %s%s\n", text, get_cvar(name, "", 0)->string);
}

static const char *argument(int index) { return index < word_count ? words[index] : ""; }

static const char *get_configstring(int index) {
    char name[32];
    snprintf(name, sizeof name, "configstring%d", index);
    return get_cvar(name, "", 0)->string;
}

static void load(const char *path) {
    game_import_t imports = {.cprintf = print,
                             .error = error,
                             .configstring = configstring,
                             .modelindex = model_index,
                             .trace = trace,
                             .linkentity = link_entity,
                             .WriteByte = write_byte,
                             .WritePosition = write_position,
                             .cvar = get_cvar,
                             .cvar_forceset = set_cvar,
                             .argv = argument,
                             .AddCommandString = queue_command};
    const game_import_t before = imports;
    library = system_library_open(path);
    game_export_t *(*entry)(game_import_t *) = system_library_symbol(library, "GetGameAPI");
    if (get_cvar("as_q2repro", NULL, 0)) /* Its first table has none of ours in the same place. */
        entry(&(game_import_t){0});
    game = entry(&imports);
    const void *(*extension)(const void *) = system_library_symbol(library, "GetGameAPIEx");
    static const extended_import_t more = {3, sizeof more, .get_configstring = get_configstring};
    const void *extended = extension(&more);
    /* The scripted mod's RunFrame and ReadGame are one function, and ReadGame is never hooked. */
    printf("api %d, extension %d, imports intact %d, hooked %d\n", game->apiversion,
           extended == &more, !memcmp(&before, &imports, sizeof imports),
           game->RunFrame != game->ReadGame);
    unused_t functions[15]; /* As r1q2 does. */
    memcpy(functions, &game->Init, sizeof functions);
    for (int i = 0; i < 15; i++)
        if (!functions[i])
            error("the game lacks exports\n");
    entities = (const void *)((char *)&game->entities + sizeof(unused_t) * atoi(argument(2)));
    game->Init();
}

static void obey(const char *verb) {
    edict_t *player = game && entities->edicts ? edict(atoi(argument(1)) + 1) : NULL;
    if (!strcmp(verb, "set")) {
        set_cvar(argument(1), argument(2));
    } else if (!strcmp(verb,
                       "load")) { /* path [functions that the table has beyond the classic ones] */
        load(argument(1));
    } else if (!strcmp(verb, "unload")) {
        game->Shutdown();
        system_library_close(library);
        game = NULL;
    } else if (!strcmp(verb, "level")) {
        game->SpawnEntities(argument(1), "", "");
    } else if (!strcmp(verb, "connect")) { /* slot userinfo [extra userinfo] */
        char userinfo[2 * MAX_USERINFO] = "";
        strcpy(userinfo, argument(2));
        strcpy(userinfo + strlen(userinfo) + 1, argument(3));
        printf("accepted %d\n", game->ClientConnect(player, userinfo));
        if (strstr(userinfo, "\\rejmsg\\"))
            puts(userinfo);
    } else if (!strcmp(verb, "begin")) {
        game->ClientBegin(player);
    } else if (!strcmp(verb, "drop")) {
        game->ClientDisconnect(player);
    } else if (!strcmp(verb, "think")) {
        for (int more = atoi(argument(3)); more >= 0; more--) /* slot msec [how many more] */
            game->ClientThink(player, &(usercmd_t){.msec = (uint8_t)atoi(argument(2))});
    } else if (!strcmp(verb, "frame")) {
        game->RunFrame();
        for (int i = 0; i < entities->num_edicts; i++)
            edict(i)->s.event = 0;
    } else if (!strcmp(verb, "sv")) {
        game->ServerCommand();
    } else if (!strcmp(verb, "sync")) {
        puts("done");
        fflush(stdout);
    }
}

int main(void) {
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        word_count = 0;
        for (char *word = strtok(line, " \n"); word && word_count < 16; word = strtok(NULL, " \n"))
            words[word_count++] = word;
        obey(argument(0));
    }
    return 0;
}
