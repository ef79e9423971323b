#include "blame.h"

#include <math.h>
#include <string.h>

#include "hits.h"

/* When a blast cannot see a player's origin, it tries points this far off in both x and y. */
static const float BLAST_CORNER = 15;

typedef struct {
    vec3_t start, end, stop;
    const edict_t *ignored;
    const edict_t *struck;  /* NULL when nothing was in the way. */
    const edict_t *shooter; /* Of a ray: the entity that its first leg ignored. */
} path_t;

static const player_t *thinker;
static path_t last_trace, last_ray;
/* By entity. A projectile lands long after its shot, perhaps with another gun in hand. */
static shot_t launches[MAX_EDICTS];

static bool same_point(const vec3_t first, const vec3_t second) {
    return first[0] == second[0] && first[1] == second[1] && first[2] == second[2];
}

void blame_level_start(void) {
    thinker = NULL;
    last_trace = last_ray = (path_t){0};
}

void blame_thinker(const player_t *player) {
    thinker = player;
    last_trace.ignored = last_trace.struck = NULL;
}

static shot_t shot_now(const edict_t *shooter, int projectile_model) {
    const player_t *player = player_of_edict(shooter);
    return player ? hits_shot(player, player == thinker, projectile_model) : (shot_t){0};
}

static shot_t *launch_of(const edict_t *ent) {
    int number = game_edict_number(ent);
    return number > 0 && number < MAX_EDICTS && !ent->client ? &launches[number] : NULL;
}

void blame_new_entity(const edict_t *ent) {
    shot_t *launch = launch_of(ent);
    if (launch)
        *launch = shot_now(ent->owner, ent->s.modelindex);
}

void blame_trace(const vec3_t start, const float *mins, const vec3_t end, const edict_t *ignored,
                 const trace_t *result) {
    memcpy(last_trace.start, start, sizeof(vec3_t));
    memcpy(last_trace.end, end, sizeof(vec3_t));
    memcpy(last_trace.stop, result->endpos, sizeof(vec3_t));
    last_trace.ignored = ignored;
    last_trace.struck = result->fraction < 1 || result->startsolid ? result->ent : NULL;
    last_trace.shooter = NULL;
    if (mins && !same_point(mins, (vec3_t){0})) /* A body on the move. */
        return;
    /* A ray that pierces goes on from its victim, who must not be taken for the shooter. */
    bool goes_on = same_point(start, last_ray.stop) &&
                   (ignored == last_ray.struck || ignored == last_ray.ignored);
    last_trace.shooter = goes_on ? last_ray.shooter : ignored;
    last_ray = last_trace;
}

static bool is_projectile_at(const edict_t *ent, const vec3_t point) {
    return launch_of(ent) && ent->inuse && ent->owner && same_point(ent->s.origin, point);
}

static void wound_by_projectile(const edict_t *projectile, hit_kind_t kind,
                                const player_t *victim) {
    if (!victim)
        return;
    /* A grenade that goes off in the hand is never linked. */
    shot_t shot = projectile->linkcount ? *launch_of(projectile)
                                        : shot_now(projectile->owner, projectile->s.modelindex);
    hits_wound(&shot, kind, victim, projectile->s.origin);
}

static const player_t *player_seen_by_blast(const vec3_t end) {
    for (int slot = 0; slot < players_slot_limit(); slot++) {
        const player_t *player = player_in_slot(slot);
        if (!player)
            continue;
        const float *origin = player_edict(player)->s.origin;
        bool at_corner = origin[2] == end[2] &&
                         fabsf(fabsf(origin[0] - end[0]) - BLAST_CORNER) < 0.01f &&
                         fabsf(fabsf(origin[1] - end[1]) - BLAST_CORNER) < 0.01f;
        /* Players can stand where a corpse lies. */
        if ((at_corner || same_point(origin, end)) && player_view(player).state == STATE_PLAYING)
            return player;
    }
    return NULL;
}

/* The engine reports such a touch after the whole move, so no trace points to it. */
static void wound_by_walking_into(const vec3_t point) {
    for (int number = 1; number < entities->num_edicts; number++) {
        const edict_t *ent = game_edict(number);
        if (ent->solid == SOLID_BBOX && is_projectile_at(ent, point)) {
            wound_by_projectile(ent, HIT_PROJECTILE, thinker);
            return;
        }
    }
}

void blame_wound(const vec3_t point) {
    const path_t *trace = &last_trace;
    if (is_projectile_at(trace->ignored, point)) {
        if (trace->struck)
            wound_by_projectile(trace->ignored, HIT_PROJECTILE, player_of_edict(trace->struck));
        else if (same_point(trace->start, point))
            wound_by_projectile(trace->ignored, HIT_SPLASH, player_seen_by_blast(trace->end));
    } else if (trace->struck && same_point(trace->stop, point)) {
        const player_t *victim = player_of_edict(trace->struck);
        if (victim) {
            shot_t shot = shot_now(trace->shooter, 0);
            hits_wound(&shot, HIT_INSTANT, victim, point);
        }
    } else if (thinker) {
        wound_by_walking_into(point);
    }
}
