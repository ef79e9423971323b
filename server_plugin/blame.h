/* Works out who wounded whom. A mod does not say, but it shows blood or sparks at each wound, and
 * the trace that it asked the engine for just before tells whose they are. */
#ifndef Q2SENTRY_BLAME_H
#define Q2SENTRY_BLAME_H

#include "players.h"

void blame_level_start(void);
/* Whose ClientThink runs now, or NULL. */
void blame_thinker(const player_t *player);
/* Before the engine links it for the first time. */
void blame_new_entity(const edict_t *ent);
void blame_trace(const vec3_t start, const float *mins, const vec3_t end, const edict_t *ignored,
                 const trace_t *result);
void blame_wound(const vec3_t point);

#endif
