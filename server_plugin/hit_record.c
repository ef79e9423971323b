#include "hit_record.h"

#include "link.h"

enum {
    FIXED_SIZE = 49,
    COMMAND_SIZE = 10,
    MS_BEFORE = 300,
    MS_AFTER = 200,
    MAX_BEFORE = 60,
    MAX_AFTER = 40,
    QUIET_TICKS = 4,
    HELD_QUIET_TICKS = 5,
};

_Static_assert(FIXED_SIZE + WEAPON_NAME_SIZE + (MAX_BEFORE + 1 + MAX_AFTER) * COMMAND_SIZE <=
                   WIRE_MAX_RECORD,
               "a hit fits a datagram");

typedef struct {
    uint32_t first, count;
} span_t;

/* A held trigger hits every tick. Commands with each hit would be most of the feed. */
static bool repeats_a_recent_span(const hit_t *hit) {
    static struct last_span { uint32_t attacker, victim, frame, presses; } last_spans[MAX_SLOTS];
    const shot_t *shot = &hit->shot;
    struct last_span *last = &last_spans[shot->slot];
    int quiet_ticks = shot->presses == last->presses ? HELD_QUIET_TICKS : QUIET_TICKS;
    if (last->attacker == shot->connection && last->victim == hit->victim &&
        shot->frame - last->frame < (uint32_t)(quiet_ticks * game_frames_per_tick()))
        return true;
    *last = (struct last_span){shot->connection, hit->victim, shot->frame, shot->presses};
    return false;
}

/* How many commands it takes to cover `ms`, going from the shot in the direction of `step`. */
static uint32_t reach(const history_t *history, uint32_t shot, int step, int ms, uint32_t most) {
    uint32_t count = 0;
    for (const command_t *command; ms > 0 && count < most; count++) {
        shot += (uint32_t)step;
        if (!(command = history_command(history, shot)))
            break;
        ms -= command->msec;
    }
    return count;
}

static span_t span_around(const history_t *history, uint32_t shot) {
    uint32_t before = reach(history, shot, -1, MS_BEFORE, MAX_BEFORE);
    return (span_t){shot - before, before + 1 + reach(history, shot, 1, MS_AFTER, MAX_AFTER)};
}

static uint8_t *put_angle(uint8_t *at, float degrees) {
    return put_u16(at, (uint16_t)(int)(degrees * (65536 / 360.0f)));
}

static uint8_t *put_command(uint8_t *at, const command_t *command, const history_t *victim) {
    const pose_t *later = history_shown(victim, command, false);
    const pose_t *earlier = history_shown(victim, command, true);
    aim_t aim = sight_aim(&command->gaze, &later->body);
    uint8_t flags = command->flags;
    if (later->state == STATE_PLAYING && aim.on_target)
        flags |= COMMAND_ON_TARGET;
    bool moved = memcmp(&earlier->body, &later->body, sizeof(body_t));
    if (earlier->state == STATE_PLAYING &&
        (moved ? sight_aim(&command->gaze, &earlier->body) : aim).on_target)
        flags |= COMMAND_ON_EARLIER_TARGET;
    at = put_u8(put_u8(at, command->msec), flags);
    at = put_u16(put_u16(at, (uint16_t)command->yaw), (uint16_t)command->pitch);
    return put_angle(put_angle(at, aim.yaw_error), aim.pitch_error);
}

void hit_record_write(const hit_t *hit) {
    const shot_t *shot = &hit->shot;
    const history_t *attacker = history_of(shot->slot, shot->connection);
    const history_t *victim = history_of(hit->victim_slot, hit->victim);
    span_t span = {0};
    if (attacker && victim && history_command(attacker, shot->command) &&
        !repeats_a_recent_span(hit))
        span = span_around(attacker, shot->command);
    float place[2];
    sight_place(shot->gaze.eye, &hit->body, hit->point, place);

    size_t size = FIXED_SIZE + text_size(shot->weapon) + span.count * COMMAND_SIZE;
    uint8_t *at = put_u32(link_record(RECORD_HIT, size), hit->tick);
    at = put_u32(put_u32(at, shot->connection), hit->victim);
    at = put_u16(put_u8(at, (uint8_t)hit->kind), clamp_u16(hit->damage));
    at = put_f32(put_f32(at, place[0]), place[1]);
    at = put_f32(put_f32(at, hit->distance), hit->size);
    at = put_f32(put_f32(at, hit->crossing), hit->turn);
    at = put_u32(put_u32(at, shot->stray_presses), span.first);
    at = put_u8(at, span.count ? (uint8_t)(shot->command - span.first) : 0);
    at = put_text(put_u8(at, (uint8_t)span.count), shot->weapon);
    for (uint32_t i = 0; i < span.count; i++)
        at = put_command(at, history_command(attacker, span.first + i), victim);
}
