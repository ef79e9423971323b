#include "settings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "game.h"

#define SETTINGS_FILE "q2sentry.conf"
#define KEY_FILE ".q2sentry.key"
#define DISPLACED_SUFFIX ".q2sentry-real"
#define CURE "Run `q2sentry plugin install` again."

settings_t settings;

bool fail(char problem[PROBLEM_SIZE], const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, PROBLEM_SIZE, format, arguments);
    va_end(arguments);
    return false;
}

static void copy(char *to, size_t size, const char *from) {
    size_t length = strlen(from) < size ? strlen(from) : size - 1;
    memcpy(to, from, length);
    to[length] = 0;
}

static char *trim(char *text) {
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && strchr(" \t\r\n", text[length - 1]))
        text[--length] = 0;
    return text;
}

static FILE *open_beside(const char *name, char problem[PROBLEM_SIZE]) {
    char path[PATH_SIZE + 32];
    snprintf(path, sizeof path, "%s/%s", settings.folder, name);
    FILE *file = system_open(path);
    if (!file)
        fail(problem, "cannot read %s: %s. " CURE, path, strerror(errno));
    return file;
}

static void find_own_file(void) {
    system_own_path(settings.folder);
    char *slash = strrchr(settings.folder, '/');
    snprintf(settings.library, sizeof settings.library, "%.255s" DISPLACED_SUFFIX,
             slash ? slash + 1 : settings.folder);
    if (slash)
        *slash = 0;
    else
        strcpy(settings.folder, ".");
}

static void set(const char *name, const char *value) {
    if (!strcmp(name, "library") && value[0])
        copy(settings.library, sizeof settings.library, value);
    else if (!strcmp(name, "to"))
        copy(settings.to, sizeof settings.to, value);
    else if (!strcmp(name, "name"))
        copy(settings.name, sizeof settings.name, value);
    else if (!strcmp(name, "enable"))
        settings.enabled = strcmp(value, "0") != 0;
}

bool settings_read(char problem[PROBLEM_SIZE]) {
    settings = (settings_t){.to = "127.0.0.1:27970", .enabled = true};
    find_own_file();
    FILE *file = open_beside(SETTINGS_FILE, problem);
    if (!file)
        return false;
    char line[PATH_SIZE + 32];
    while (fgets(line, sizeof line, file)) {
        char *equals = strchr(line, '=');
        if (equals) { /* A comment gives a name that starts with '#', which matches nothing. */
            *equals = 0;
            set(trim(line), trim(equals + 1));
        }
    }
    fclose(file);
    return true;
}

bool settings_read_key(uint8_t key[WIRE_KEY], char problem[PROBLEM_SIZE]) {
    FILE *file = open_beside(KEY_FILE, problem);
    if (!file)
        return false;
    char line[128];
    if (!fgets(line, sizeof line, file))
        line[0] = 0;
    fclose(file);
    /* The installer writes it as a console comment, so that `exec` on the file prints nothing. */
    const char *digits = trim(line + strspn(line, "/"));
    if (strlen(digits) != 2 * WIRE_KEY || digits[strspn(digits, "0123456789abcdefABCDEF")])
        return fail(problem, "%s/" KEY_FILE " is damaged. " CURE, settings.folder);
    for (int i = 0; i < WIRE_KEY; i++) {
        char pair[3] = {digits[2 * i], digits[2 * i + 1], 0};
        key[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return true;
}

void settings_apply_cvars(void) {
    /* Cvars outlive the plugin. Were the file's values their defaults, they would go stale. */
    static const char *const names[] = {"q2sentry_to", "q2sentry_name", "q2sentry_enable"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const cvar_t *cvar = engine.cvar(names[i], "", 0);
        if (cvar && cvar->string[0])
            set(strchr(names[i], '_') + 1, cvar->string);
    }
}

void settings_default_name(int port) {
    if (settings.name[0])
        return;
    char host[256];
    system_host_name(host, sizeof host);
    copy(settings.name, sizeof settings.name - sizeof ":65535", host[0] ? host : "server");
    if (port)
        sprintf(settings.name + strlen(settings.name), ":%u", (unsigned)(uint16_t)port);
}
