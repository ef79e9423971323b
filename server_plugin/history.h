/* Each player's last few seconds: a pose per server frame, and every input command. */
#ifndef Q2SENTRY_HISTORY_H
#define Q2SENTRY_HISTORY_H

#include "players.h"
#include "sight.h"

/* Powers of two, so that the counts may wrap. */
enum { POSES_KEPT = 256, COMMANDS_KEPT = 512 };

enum {
    COMMAND_ATTACK = 1,
    COMMAND_ON_TARGET = 2,
    COMMAND_DISTURBED = 4,
    COMMAND_ON_EARLIER_TARGET = 8,
};

/* A player as the clients were told at the end of a frame. */
typedef struct {
    gaze_t gaze;
    body_t body;
    play_state_t state;
    int loss;               /* Of health and armour, in this frame. */
    uint32_t steady_frames; /* Before this one, in play and with no teleport or forced turn. */
} pose_t;

typedef struct {
    gaze_t gaze;        /* After the command. */
    uint32_t frame;     /* The last one finished when it arrived. */
    int16_t yaw, pitch; /* As sent. */
    uint8_t msec, flags;
    /* What the player saw lay between two frames, a tick apart. These are their ages. */
    uint8_t lag_frames[2];
} command_t;

typedef struct {
    uint32_t connection;
    uint32_t pose_count, command_count;
    uint32_t pose_frame; /* Of the newest pose, which is long ago once the player has left. */
    uint32_t presses, stray_presses; /* Of the trigger: all, and those with nobody in the sights. */
    /* Of the last command. Its place in the ring has left the cache by the next frame. */
    uint32_t command_frame;
    bool attacking;
    int health, armor;
    int16_t pose_delta[3], command_delta[3];
    pose_t *poses; /* The rings. */
    command_t *commands;
} history_t;

void history_reset(const player_t *player);
/* After the mod has run the command. */
void history_add_command(const player_t *player, const usercmd_t *sent);
void history_add_frame(void);

/* The number of the last frame that has finished. */
uint32_t history_frame(void);
/* NULL once the slot has a new owner. */
const history_t *history_of(int slot, uint32_t connection);
/* The nearest pose that is kept. A player who has just arrived has one that is not in play. */
const pose_t *history_pose(const history_t *history, uint32_t frame);
/* One of the two poses between which another player saw this one, when giving the command. */
const pose_t *history_shown(const history_t *history, const command_t *command, bool earlier);
/* Commands count from 0. NULL for one that has not come yet, or is no longer kept. */
const command_t *history_command(const history_t *history, uint32_t number);

#endif
