/* Gathers wounds into hits, and sends each once the commands after its shot have come. */
#ifndef Q2SENTRY_HITS_H
#define Q2SENTRY_HITS_H

#include "history.h"
#include "weapons.h"

typedef enum { HIT_INSTANT, HIT_PROJECTILE, HIT_SPLASH } hit_kind_t;

/* The moment when a gun went off. */
typedef struct {
    uint32_t connection; /* 0 for no shot. */
    int slot;
    uint32_t frame, command; /* The last of each before it. */
    uint32_t presses, stray_presses;
    gaze_t gaze;
    char weapon[WEAPON_NAME_SIZE];
} shot_t;

void hits_clear(void);
/* `in_command` is for a shot from inside the attacker's ClientThink. */
shot_t hits_shot(const player_t *attacker, bool in_command, int projectile_model);
/* Once per pellet and per layer of armour: a shot's wounds to one victim in a frame are one hit. */
void hits_wound(const shot_t *shot, hit_kind_t kind, const player_t *victim, const vec3_t point);
/* After history_add_frame. */
void hits_frame_end(void);
void hits_send_due(uint32_t tick);

#endif
