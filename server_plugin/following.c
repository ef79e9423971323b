#include "following.h"

#include <math.h>

#include "history.h"
#include "teams.h"

enum {
    CONTENTS_SOLID = 1, /* Glass and liquids are not, and hide nobody. */
    /* Once this many are spent, the other players are left unknown, and go first next time. */
    TRACES_A_TICK = 16,
};

/* 10, 5 and 0.5 degrees, as distances between unit vectors. */
static const float NEAR = 0.174311f, ON = 0.087239f, LEAST_STEP = 0.008727f;
static const float KEEPS_UP = 0.5f;
static const float RADIANS = 0.017453293f; /* In a degree. */
/* A model's limbs and gun stick out of its box. */
static const float HALF_WIDTH = 24, HALF_HEIGHT = 26;

typedef struct {
    float x, y, z;
} vector_t;

typedef struct {
    vector_t centre;
    uint32_t team;
    size_t index; /* Among all players. */
    const history_t *history;
    const pose_t *now;
} fighter_t;

static fighter_t fighters[MAX_SLOTS];
static size_t fighter_count, first_turn;
static int traces_left;

static vector_t vector(const vec3_t v) { return (vector_t){v[0], v[1], v[2]}; }
static vector_t minus(vector_t a, vector_t b) {
    return (vector_t){a.x - b.x, a.y - b.y, a.z - b.z};
}
static float dot(vector_t a, vector_t b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static float length(vector_t v) { return sqrtf(dot(v, v)); }

static vector_t unit(vector_t v) {
    float size = length(v), scale = size > 1 ? 1 / size : 1;
    return (vector_t){v.x * scale, v.y * scale, v.z * scale};
}

static vector_t bearing(const pose_t *viewer, const pose_t *target) {
    return unit(minus(vector(target->body.centre), vector(viewer->gaze.eye)));
}

static vector_t view_of(const pose_t *pose) {
    float yaw = pose->gaze.yaw * RADIANS, pitch = pose->gaze.pitch * RADIANS, level = cosf(pitch);
    return (vector_t){cosf(yaw) * level, sinf(yaw) * level, -sinf(pitch)};
}

/* NULL unless it is near. This runs for every pair, so it takes no root and seldom divides. */
static const fighter_t *enemy_at_crosshair(const fighter_t *viewer, vector_t view) {
    const fighter_t *nearest = NULL;
    vector_t eye = vector(viewer->now->gaze.eye);
    float cosine = 1 - NEAR * NEAR / 2, best = cosine * cosine;
    for (const fighter_t *other = fighters; other < fighters + fighter_count; other++) {
        vector_t line = minus(other->centre, eye);
        float ahead = dot(line, view), squared = dot(line, line);
        if (ahead * fabsf(ahead) > best * squared && other->team != viewer->team) {
            best = ahead * ahead / squared;
            nearest = other;
        }
    }
    return nearest;
}

static bool blocked(const fighter_t *viewer, vector_t point) {
    vec3_t end = {point.x, point.y, point.z}, none = {0};
    traces_left--;
    trace_t trace = engine.trace(viewer->now->gaze.eye, none, none, end, NULL, CONTENTS_SOLID);
    return trace.fraction < 1 && !trace.startsolid;
}

static bool outline_blocked(const fighter_t *viewer, const fighter_t *enemy) {
    vector_t line = minus(enemy->centre, vector(viewer->now->gaze.eye));
    vector_t right = unit((vector_t){line.y, -line.x, 0});
    float x = HALF_WIDTH * right.x, y = HALF_WIDTH * right.y;
    const vector_t offsets[] = {{0, 0, -HALF_HEIGHT}, {x, y, 0}, {-x, -y, 0}, {0, 0, HALF_HEIGHT}};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++)
        if (!blocked(viewer, minus(enemy->centre, offsets[i])))
            return false;
    return true;
}

static const pose_t *a_tick_ago(const fighter_t *fighter) {
    return history_pose(fighter->history, history_frame() - (uint32_t)game_frames_per_tick());
}

static bool follows(const fighter_t *viewer, vector_t view, const fighter_t *enemy) {
    vector_t new_place = bearing(viewer->now, enemy->now);
    if (!(length(minus(new_place, view)) < ON))
        return false;
    const pose_t *viewer_then = a_tick_ago(viewer), *enemy_then = a_tick_ago(enemy);
    if (viewer_then->state != STATE_PLAYING || enemy_then->state != STATE_PLAYING)
        return false;
    vector_t view_then = view_of(viewer_then);
    vector_t old_place_then = bearing(viewer_then, enemy_then);
    vector_t old_place_now = bearing(viewer->now, enemy_then);
    /* What the enemy's step did to their bearing, and the turn beyond what the viewer's needed. */
    vector_t step = minus(new_place, old_place_now);
    vector_t turn = minus(minus(view, view_then), minus(old_place_now, old_place_then));
    return length(minus(old_place_then, view_then)) < ON && length(step) > LEAST_STEP &&
           dot(turn, step) > KEEPS_UP * dot(step, step);
}

static sight_t sight_of(const fighter_t *viewer) {
    vector_t view = view_of(viewer->now);
    const fighter_t *enemy = enemy_at_crosshair(viewer, view);
    if (!enemy)
        return SIGHT_ELSEWHERE;
    if (!blocked(viewer, enemy->centre))
        return SIGHT_ON_VISIBLE;
    if (!follows(viewer, view, enemy))
        return SIGHT_ELSEWHERE;
    return outline_blocked(viewer, enemy) ? SIGHT_FOLLOWS_HIDDEN : SIGHT_ON_VISIBLE;
}

/* Returns whether any two are enemies. Then everybody has one. */
static bool find_fighters(player_t *const players[], size_t count) {
    teams_t teams = teams_now();
    bool rivalry = false;
    fighter_count = 0;
    for (size_t i = 0; i < count; i++) {
        const history_t *history = history_of(players[i]->slot, players[i]->connection);
        const pose_t *now = history ? history_pose(history, history_frame()) : NULL;
        if (!now || now->state != STATE_PLAYING)
            continue;
        vector_t centre = vector(now->body.centre), eye = vector(now->gaze.eye);
        if (!isfinite(dot(centre, centre) + dot(eye, eye)))
            continue;
        uint32_t team = teams_number(teams, players[i]);
        fighters[fighter_count++] = (fighter_t){centre, team, i, history, now};
        rivalry |= team != fighters[0].team;
    }
    return rivalry;
}

void following_tick(player_t *const players[], size_t count, sight_t sights[]) {
    for (size_t i = 0; i < count; i++)
        sights[i] = SIGHT_UNKNOWN;
    /* Old 32-bit engines return a trace's result in a way of their own. */
    if (sizeof(void *) < 8 || !find_fighters(players, count))
        return;
    traces_left = TRACES_A_TICK;
    size_t done = 0;
    for (; done < fighter_count && traces_left > 0; done++) {
        const fighter_t *viewer = &fighters[(first_turn + done) % fighter_count];
        sights[viewer->index] = sight_of(viewer);
    }
    first_turn = (first_turn + done) % fighter_count;
}
