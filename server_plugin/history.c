#include "history.h"

#include <math.h>

enum { STALL_TICKS = 3, MAX_LAG_TICKS = 5, TICK_MS = 100, PING_SLACK_MS = 20 };

/* Apart from their rings, so that a whole server's fit in a page or two. */
static history_t histories[MAX_SLOTS];
/* Large, but the system backs only the slots that are used. */
static pose_t pose_rings[MAX_SLOTS][POSES_KEPT];
static command_t command_rings[MAX_SLOTS][COMMANDS_KEPT];
static uint32_t last_frame;

uint32_t history_frame(void) { return last_frame; }

void history_reset(const player_t *player) {
    histories[player->slot] = (history_t){.connection = player->connection,
                                          .poses = pose_rings[player->slot],
                                          .commands = command_rings[player->slot]};
}

const history_t *history_of(int slot, uint32_t connection) {
    return histories[slot].connection == connection ? &histories[slot] : NULL;
}

const pose_t *history_pose(const history_t *history, uint32_t frame) {
    static const pose_t unknown = {.state = STATE_NOT_IN_PLAY};
    uint32_t kept = history->pose_count < POSES_KEPT ? history->pose_count : POSES_KEPT;
    if (!kept)
        return &unknown;
    uint32_t age = (int32_t)(history->pose_frame - frame) > 0 ? history->pose_frame - frame : 0;
    if (age >= kept)
        age = kept - 1;
    return &history->poses[(history->pose_count - 1 - age) % POSES_KEPT];
}

const pose_t *history_shown(const history_t *history, const command_t *command, bool earlier) {
    return history_pose(history, command->frame - command->lag_frames[earlier]);
}

const command_t *history_command(const history_t *history, uint32_t number) {
    bool kept = number < history->command_count && history->command_count - number <= COMMANDS_KEPT;
    return kept ? &history->commands[number % COMMANDS_KEPT] : NULL;
}

/* Whether the game has moved the player's view since the last call with this `known_delta`. */
static bool disturbed(const player_view_t *view, int16_t known_delta[3]) {
    bool turned = false;
    for (int axis = 0; axis < 3; axis++) { /* For so little, memcmp is much slower. */
        turned |= known_delta[axis] != view->delta_angles[axis];
        known_delta[axis] = view->delta_angles[axis];
    }
    return turned || view->teleporting || view->state != STATE_PLAYING;
}

/* The dying count as somebody: a shot at them is no stray. */
static bool aims_at_anybody(const player_t *player, const command_t *command) {
    const gaze_t *gaze = &command->gaze;
    float radians = gaze->yaw * 0.017453293f, cosine = cosf(radians), sine = sinf(radians);
    for (int slot = 0; slot < players_slot_limit(); slot++) {
        if (slot == player->slot || !player_in_slot(slot))
            continue;
        for (int i = 0; i < 2; i++) {
            const pose_t *pose = history_shown(&histories[slot], command, i);
            float x = pose->body.centre[0] - gaze->eye[0], y = pose->body.centre[1] - gaze->eye[1];
            bool near_the_line = fabsf(x * sine - y * cosine) < 2 * pose->body.half_width;
            if (near_the_line && pose->state != STATE_NOT_IN_PLAY &&
                sight_aim(gaze, &pose->body).on_target)
                return true;
        }
    }
    return false;
}

static int lag_ticks(int ping_ms) {
    int ticks = ping_ms > PING_SLACK_MS ? (ping_ms - PING_SLACK_MS) / TICK_MS : 0;
    return ticks < MAX_LAG_TICKS ? ticks : MAX_LAG_TICKS;
}

void history_add_command(const player_t *player, const usercmd_t *sent) {
    history_t *history = &histories[player->slot];
    player_view_t view = player_view(player);
    int frames_per_tick = game_frames_per_tick(), lag = lag_ticks(view.ping_ms) * frames_per_tick;
    bool attacking = sent->buttons & BUTTON_ATTACK;
    /* The hand goes on moving while commands are lost, so the next one looks like a jump. */
    bool stalled = last_frame - history->command_frame >= (uint32_t)(STALL_TICKS * frames_per_tick);
    bool unsteady = disturbed(&view, history->command_delta) || stalled;

    command_t *command = &history->commands[history->command_count++ % COMMANDS_KEPT];
    command->gaze = gaze_of(&view);
    command->frame = last_frame;
    command->yaw = sent->angles[YAW];
    command->pitch = sent->angles[PITCH];
    command->msec = sent->msec;
    command->flags = (attacking ? COMMAND_ATTACK : 0) | (unsteady ? COMMAND_DISTURBED : 0);
    command->lag_frames[0] = (uint8_t)lag;
    command->lag_frames[1] = (uint8_t)(lag + frames_per_tick);

    if (attacking && !history->attacking && !unsteady) {
        history->presses++;
        history->stray_presses += !aims_at_anybody(player, command);
    }
    history->attacking = attacking;
    history->command_frame = last_frame;
}

static int fall(int before, int after) { return before > after ? before - after : 0; }

static void add_pose(const player_t *player) {
    history_t *history = &histories[player->slot];
    const edict_t *ent = player_edict(player);
    player_view_t view = player_view(player);
    const pose_t *previous = history_pose(history, last_frame);
    pose_t pose = {.gaze = gaze_of(&view), .body = body_of(ent), .state = view.state};
    bool teleported = ent->s.event == EV_PLAYER_TELEPORT || ent->s.event == EV_OTHER_TELEPORT;
    if (!disturbed(&view, history->pose_delta) && !teleported && previous->state == STATE_PLAYING)
        pose.steady_frames = previous->steady_frames + 1;

    /* The dead lose all their armour, whatever the blow took. */
    pose.loss = fall(history->health, view.health) +
                (view.state == STATE_PLAYING ? fall(history->armor, view.armor) : 0);
    history->health = view.health;
    history->armor = view.armor;
    history->poses[history->pose_count++ % POSES_KEPT] = pose;
    history->pose_frame = last_frame + 1;
}

void history_add_frame(void) {
    for (int slot = 0; slot < players_slot_limit(); slot++)
        if (player_in_slot(slot))
            add_pose(player_in_slot(slot));
    last_frame++;
}
