#include "hits.h"

#include <math.h>

#include "commands.h"
#include "damage.h"
#include "drops.h"

enum {
    MAX_WAITING = 1024, /* Three ticks of 256 players who all hit in each. */
    WAIT_TICKS = 2,     /* Until the commands after the shot have been sent. */
    TURN_TICKS = 3,
    CROSSING_TICKS = 2,
};

static struct {
    hit_t hits[MAX_WAITING];
    /* Running counts. Hits from `sent` wait, and those from `finished` belong to this frame. */
    uint32_t sent, finished, added;
} queue;

static hit_t *queued(uint32_t number) { return &queue.hits[number % MAX_WAITING]; }

void hits_clear(void) { queue.sent = queue.finished = queue.added = 0; }

shot_t hits_shot(const player_t *attacker, bool in_command, int projectile_model) {
    player_view_t view = player_view(attacker);
    uint32_t commands = commands_count(attacker) + in_command;
    shot_t shot = {.connection = attacker->connection,
                   .slot = attacker->slot,
                   .frame = history_frame(),
                   .command = commands ? commands - 1 : 0,
                   .disturbed = commands_disturbed(attacker),
                   .gaze = gaze_of(&view)};
    return weapons_name(&view, attacker->mod_bot, projectile_model, shot.weapon) ? shot
                                                                                 : (shot_t){0};
}

static uint32_t least(uint32_t first, uint32_t second) { return first < second ? first : second; }

/* A respawn or a forced view is no turn, so this looks back only as far as play was steady. */
static float turn_before(const shot_t *shot, const history_t *attacker) {
    const pose_t *pose = history_pose(attacker, shot->frame);
    if (!pose->steady_frames || shot->disturbed)
        return 0;
    uint32_t frames = least(pose->steady_frames, (uint32_t)(TURN_TICKS * game_frames_per_tick()));
    return sight_angle_between(&history_pose(attacker, shot->frame - frames)->gaze, &shot->gaze);
}

static gaze_t bearing(const history_t *attacker, const history_t *victim, uint32_t frame) {
    return sight_towards(history_pose(attacker, frame)->gaze.eye,
                         &history_pose(victim, frame)->body);
}

static float crossing_speed(const shot_t *shot, const history_t *attacker,
                            const history_t *victim) {
    uint32_t frames = least(history_pose(attacker, shot->frame)->steady_frames,
                            history_pose(victim, shot->frame)->steady_frames);
    frames = least(frames, (uint32_t)(CROSSING_TICKS * game_frames_per_tick()));
    if (!frames)
        return 0;
    gaze_t before = bearing(attacker, victim, shot->frame - frames);
    gaze_t after = bearing(attacker, victim, shot->frame);
    float frames_per_second = (float)game_frames_per_second();
    return sight_angle_between(&before, &after) * frames_per_second / (float)frames;
}

static hit_t *start_hit(const shot_t *shot, hit_kind_t kind, const player_t *victim) {
    const player_t *attacker = player_of_connection(shot->connection);
    const history_t *shooter = attacker ? history_of(attacker->slot, attacker->connection) : NULL;
    const history_t *target = history_of(victim->slot, victim->connection);
    if (!shooter || !target || queue.added - queue.sent == MAX_WAITING) {
        drops_count(shooter && target ? DROP_HIT_QUEUE_FULL : DROP_ATTACKER_LEFT);
        return NULL;
    }
    hit_t *hit = queued(queue.added++);
    *hit = (hit_t){.shot = *shot,
                   .kind = kind,
                   .victim = victim->connection,
                   .victim_slot = victim->slot,
                   .body = body_of(player_edict(victim)),
                   .crossing = crossing_speed(shot, shooter, target),
                   .turn = turn_before(shot, shooter)};
    const pose_t *aimed_at = history_pose(target, shot->frame);
    bool moved_since = kind != HIT_INSTANT && aimed_at->state == STATE_PLAYING;
    const body_t *body = moved_since ? &aimed_at->body : &hit->body;
    hit->distance = sight_distance(shot->gaze.eye, body);
    hit->size = sight_size(shot->gaze.eye, body);
    return hit;
}

static hit_t *same_hit(const shot_t *shot, const player_t *victim) {
    for (uint32_t number = queue.added; number != queue.finished;) {
        hit_t *hit = queued(--number);
        if (hit->victim == victim->connection && hit->shot.connection == shot->connection &&
            hit->shot.frame == shot->frame)
            return hit;
    }
    return NULL;
}

void hits_wound(const shot_t *shot, hit_kind_t kind, const player_t *victim, const vec3_t point) {
    if (!shot->connection || shot->connection == victim->connection ||
        player_view(victim).state != STATE_PLAYING)
        return;
    hit_t *hit = same_hit(shot, victim);
    if (!hit && !(hit = start_hit(shot, kind, victim)))
        return;
    hit->wounds++;
    for (int axis = 0; axis < 3; axis++) /* Their running mean. */
        hit->point[axis] += (point[axis] - hit->point[axis]) / (float)hit->wounds;
}

void hits_frame_end(uint32_t tick) {
    static uint16_t hits_taken[MAX_SLOTS];
    for (uint32_t number = queue.finished; number != queue.added; number++)
        hits_taken[queued(number)->victim_slot]++;
    for (uint32_t number = queue.finished; number != queue.added; number++) {
        hit_t *hit = queued(number);
        hit->tick = tick;
        hit->frame = history_frame();
        hit->sharers = hits_taken[hit->victim_slot];
    }
    for (; queue.finished != queue.added; queue.finished++)
        hits_taken[queued(queue.finished)->victim_slot] = 0;
}

static void send_once(hit_t *hit) {
    if (hit->sent)
        return;
    hit->sent = true;
    const history_t *victim = history_of(hit->victim_slot, hit->victim);
    hit->damage = victim ? damage_in_frame(victim, hit->frame) / hit->sharers : 0;
    if (isfinite(hit->distance + hit->size + hit->crossing))
        hit_record_write(hit);
    else
        drops_count(DROP_BAD_HIT);
}

void hits_send_of_leavers(void) {
    for (uint32_t number = queue.sent; number != queue.finished; number++)
        if (!player_of_connection(queued(number)->shot.connection))
            send_once(queued(number));
}

void hits_send_due(uint32_t tick) {
    while (queue.sent != queue.finished && tick - queued(queue.sent)->tick >= WAIT_TICKS)
        send_once(queued(queue.sent++));
}

void hits_send_all(void) {
    while (queue.sent != queue.finished)
        send_once(queued(queue.sent++));
}
