/* What each crosshair is doing, as docs/detectors.md defines it. For demos, the sidecar's
 * sources/maps/following.py does the same. */
#ifndef Q2SENTRY_FOLLOWING_H
#define Q2SENTRY_FOLLOWING_H

#include "players.h"

typedef enum { SIGHT_UNKNOWN, SIGHT_ELSEWHERE, SIGHT_ON_VISIBLE, SIGHT_FOLLOWS_HIDDEN } sight_t;

/* Once a tick, after the frame's poses are in the history. Fills in a sight for each player. */
void following_tick(player_t *const players[], size_t count, sight_t sights[]);

#endif
