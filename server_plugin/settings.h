/* q2sentry.conf and the key, which lie beside the plugin, and the cvars that override them. */
#ifndef Q2SENTRY_SETTINGS_H
#define Q2SENTRY_SETTINGS_H

#include "system.h"
#include "wire.h"

enum { PROBLEM_SIZE = 900 }; /* Engines cut an error message at 1,024 bytes. */

typedef struct {
    char folder[PATH_SIZE];
    /* By default, the file that the plugin displaced. Not a cvar: whoever has the console must not
     * be able to choose code to load. */
    char library[PATH_SIZE];
    char to[80];
    char name[WIRE_MAX_TEXT + 1];
    bool enabled;
} settings_t;

extern settings_t settings;

/* Calls nothing in the engine. On failure, the functions here say why in `problem`. */
bool settings_read(char problem[PROBLEM_SIZE]);
bool settings_read_key(uint8_t key[WIRE_KEY], char problem[PROBLEM_SIZE]);
void settings_apply_cvars(void);
/* Gives a server without a name the host's, with the port unless that is 0. */
void settings_default_name(int port);

/* Formats into `problem`, and returns false. */
bool fail(char problem[PROBLEM_SIZE], const char *format, ...) PRINTF_LIKE(2, 3);

#endif
