#include "history.h"

/* Apart from their rings, so that a whole server's fit in a page or two. */
static history_t histories[MAX_SLOTS];
/* Large, but the system backs only the slots that are used. */
static pose_t pose_rings[MAX_SLOTS][POSES_KEPT];
static uint32_t last_frame;

uint32_t history_frame(void) { return last_frame; }

void history_reset(const player_t *player) {
    histories[player->slot] =
        (history_t){.connection = player->connection, .poses = pose_rings[player->slot]};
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

static int fall(int before, int after) { return before > after ? before - after : 0; }

static void add_pose(const player_t *player) {
    history_t *history = &histories[player->slot];
    const edict_t *ent = player_edict(player);
    player_view_t view = player_view(player);
    const pose_t *previous = history_pose(history, last_frame);
    pose_t pose = {.gaze = gaze_of(&view), .body = body_of(ent), .state = view.state};
    bool teleported = ent->s.event == EV_PLAYER_TELEPORT || ent->s.event == EV_OTHER_TELEPORT;
    if (!game_disturbed(&view, history->pose_delta) && !teleported && previous->state == STATE_PLAYING)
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
