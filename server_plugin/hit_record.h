/* The HIT record of docs/wire.md. */
#ifndef Q2SENTRY_HIT_RECORD_H
#define Q2SENTRY_HIT_RECORD_H

#include "history.h"
#include "weapons.h"

typedef enum { HIT_INSTANT, HIT_PROJECTILE, HIT_SPLASH } hit_kind_t;

/* The moment when a gun went off. */
typedef struct {
    uint32_t connection; /* 0 for no shot. */
    int slot;
    uint32_t frame;   /* The last before it. */
    uint32_t command; /* The same, or 0 for a player who sends none. */
    bool disturbed;   /* The game had just moved the view. */
    gaze_t gaze;
    char weapon[WEAPON_NAME_SIZE];
} shot_t;

typedef struct {
    shot_t shot;
    hit_kind_t kind;
    uint32_t tick, frame, victim;
    int victim_slot, wounds, damage;
    int sharers; /* The victim's hits in that frame. */
    body_t body; /* The victim's, when hit. */
    vec3_t point;
    float distance, size, crossing, turn;
    bool sent;
} hit_t;

void hit_record_write(const hit_t *hit);

#endif
