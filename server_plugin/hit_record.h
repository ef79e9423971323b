/* The HIT record of docs/wire-hits.md. */
#ifndef Q2SENTRY_HIT_RECORD_H
#define Q2SENTRY_HIT_RECORD_H

#include "hits.h"

typedef struct {
    shot_t shot;
    hit_kind_t kind;
    uint32_t tick, victim;
    int victim_slot, wounds, damage;
    body_t body; /* The victim's, when hit. */
    vec3_t point;
    float distance, size, crossing, turn;
} hit_t;

void hit_record_write(const hit_t *hit);

#endif
