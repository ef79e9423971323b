#include "hit_record.h"

#include "link.h"

enum { FIXED_SIZE = 49 };

void hit_record_write(const hit_t *hit) {
    const shot_t *shot = &hit->shot;
    float place[2];
    sight_place(shot->gaze.eye, &hit->body, hit->point, place);
    uint8_t *at = put_u32(link_record(RECORD_HIT, FIXED_SIZE + text_size(shot->weapon)), hit->tick);
    at = put_u32(put_u32(at, shot->connection), hit->victim);
    at = put_u16(put_u8(at, (uint8_t)hit->kind), clamp_u16(hit->damage));
    at = put_f32(put_f32(at, place[0]), place[1]);
    at = put_f32(put_f32(at, hit->distance), hit->size);
    at = put_f32(put_f32(at, hit->crossing), hit->turn);
    /* The sidecar has every command, so it counts stray presses and finds those around the shot. */
    at = put_u32(put_u32(at, 0), shot->command);
    put_text(put_u16(at, 0), shot->weapon);
}
