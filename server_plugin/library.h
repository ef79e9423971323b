/* The real game library, which the plugin stands in front of. */
#ifndef Q2SENTRY_LIBRARY_H
#define Q2SENTRY_LIBRARY_H

#include "game_abi.h"
#include "settings.h"

/* Loads it and calls its GetGameAPI. NULL on failure, with the cause in `problem`. */
game_export_t *library_start(game_import_t *imports, char problem[PROBLEM_SIZE]);
const void *library_extension(const void *imports);
void library_close(void);

#endif
