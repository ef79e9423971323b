#include "sight.h"

#include <math.h>

static const float DEGREES = 57.29578f; /* In a radian. */

/* The line from an eye to a body's centre, and the body's outline across it. */
typedef struct {
    vec3_t offset;
    float level_length, length;
    float half_width, half_height;
} line_t;

static float at_least(float low, float value) { return value > low ? value : low; }

static inline line_t line_to(const vec3_t eye, const body_t *body) {
    float x = body->centre[0] - eye[0], y = body->centre[1] - eye[1], z = body->centre[2] - eye[2];
    line_t line = {.offset = {x, y, z}};
    line.level_length = at_least(1, sqrtf(x * x + y * y));
    line.length = at_least(1, sqrtf(x * x + y * y + z * z));
    /* A box is wider across its corners, and from above its top adds to its height. */
    line.half_width = body->half_width * at_least(1, (fabsf(x) + fabsf(y)) / line.level_length);
    line.half_height =
        (body->half_height * line.level_length + line.half_width * fabsf(z)) / line.length;
    return line;
}

/* Into -180..180. A bot's NaN becomes 0. */
static inline float wrapped(float degrees) {
    if (fabsf(degrees) <= 180)
        return degrees;
    if (!(fabsf(degrees) < 1e6f))
        return 0;
    return degrees - 360 * (float)(int)(degrees / 360 + (degrees < 0 ? -0.5f : 0.5f));
}

gaze_t gaze_of(const player_view_t *view) {
    return (gaze_t){{view->origin[0], view->origin[1], view->origin[2] + view->eye_height},
                    .yaw = wrapped(view->angles[YAW]),
                    .pitch = wrapped(view->angles[PITCH])};
}

body_t body_of(const edict_t *ent) {
    body_t body = {.half_width = at_least(1, (ent->maxs[0] - ent->mins[0]) / 2),
                   .half_height = at_least(1, (ent->maxs[2] - ent->mins[2]) / 2)};
    for (int axis = 0; axis < 3; axis++)
        body.centre[axis] = ent->s.origin[axis] + (ent->mins[axis] + ent->maxs[axis]) / 2;
    return body;
}

gaze_t sight_towards(const vec3_t eye, const body_t *body) {
    line_t line = line_to(eye, body);
    return (gaze_t){{eye[0], eye[1], eye[2]},
                    .yaw = atan2f(line.offset[1], line.offset[0]) * DEGREES,
                    .pitch = -atan2f(line.offset[2], line.level_length) * DEGREES};
}

float sight_angle_between(const gaze_t *first, const gaze_t *second) {
    float yaw = wrapped(second->yaw - first->yaw), pitch = wrapped(second->pitch - first->pitch);
    return sqrtf(yaw * yaw + pitch * pitch);
}

float sight_distance(const vec3_t eye, const body_t *body) { return line_to(eye, body).length; }

float sight_size(const vec3_t eye, const body_t *body) {
    line_t line = line_to(eye, body);
    return 2 * atanf(sqrtf(line.half_width * line.half_height) / line.length) * DEGREES;
}

void sight_place(const vec3_t eye, const body_t *body, const vec3_t point, float place[2]) {
    line_t line = line_to(eye, body);
    float x = point[0] - eye[0], y = point[1] - eye[1], z = point[2] - eye[2];
    float right = (x * line.offset[1] - y * line.offset[0]) / line.level_length;
    float ahead = (x * line.offset[0] + y * line.offset[1]) / line.level_length;
    float up = (z * line.level_length - ahead * line.offset[2]) / line.length;
    float depth = (ahead * line.level_length + z * line.offset[2]) / line.length;
    float perspective = line.length / at_least(1, depth);
    place[0] = fminf(1, at_least(-1, right * perspective / line.half_width));
    place[1] = fminf(1, at_least(-1, up * perspective / line.half_height));
}
