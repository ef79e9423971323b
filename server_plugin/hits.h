/* Gathers wounds into hits, and sends each once the commands after its shot have come. */
#ifndef Q2SENTRY_HITS_H
#define Q2SENTRY_HITS_H

#include "hit_record.h"

void hits_clear(void);
/* `in_command` is for a shot from inside the attacker's ClientThink. */
shot_t hits_shot(const player_t *attacker, bool in_command, int projectile_model);
/* Once per pellet and per layer of armour: a shot's wounds to one victim in a frame are one hit. */
void hits_wound(const shot_t *shot, hit_kind_t kind, const player_t *victim, const vec3_t point);
/* After history_add_frame. */
void hits_frame_end(uint32_t tick);
/* Ahead of their LEAVE, after which the sidecar knows nobody by that number. */
void hits_send_of_leavers(void);
/* After the tick's samples. */
void hits_send_due(uint32_t tick);
void hits_send_all(void);

#endif
