/* The measures of a hit that its record holds. Angles are in degrees. */
#ifndef Q2SENTRY_SIGHT_H
#define Q2SENTRY_SIGHT_H

#include "game.h"

/* Where somebody looks from, and which way. */
typedef struct {
    vec3_t eye;
    float yaw, pitch;
} gaze_t;

/* What a shot can hit: an upright box, square from above. */
typedef struct {
    vec3_t centre;
    float half_width, half_height;
} body_t;

gaze_t gaze_of(const player_view_t *view);
body_t body_of(const edict_t *ent);

/* The gaze from this eye to the body's centre. */
gaze_t sight_towards(const vec3_t eye, const body_t *body);
float sight_angle_between(const gaze_t *first, const gaze_t *second);
float sight_distance(const vec3_t eye, const body_t *body);
/* The side of a square that looks as large as the body. */
float sight_size(const vec3_t eye, const body_t *body);
/* Where the point lies on the body's outline, from -1 to 1: rightwards, then upwards. */
void sight_place(const vec3_t eye, const body_t *body, const vec3_t point, float place[2]);

#endif
