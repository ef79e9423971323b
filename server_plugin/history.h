/* Each player's last few seconds, at a pose for each server frame. */
#ifndef Q2SENTRY_HISTORY_H
#define Q2SENTRY_HISTORY_H

#include "players.h"
#include "sight.h"

/* A power of two, so that the count may wrap. */
enum { POSES_KEPT = 256 };

/* A player as the clients were told at the end of a frame. */
typedef struct {
    gaze_t gaze;
    body_t body;
    play_state_t state;
    int loss;               /* Of health and armour, in this frame. */
    uint32_t steady_frames; /* Before this one, in play and with no teleport or forced turn. */
} pose_t;

typedef struct {
    uint32_t connection;
    uint32_t pose_count;
    uint32_t pose_frame; /* Of the newest pose, which is long ago once the player has left. */
    int health, armor;
    int16_t pose_delta[3];
    pose_t *poses; /* The ring. */
} history_t;

void history_reset(const player_t *player);
void history_add_frame(void);

/* The number of the last frame that has finished. */
uint32_t history_frame(void);
/* NULL once the slot has a new owner. */
const history_t *history_of(int slot, uint32_t connection);
/* The nearest pose that is kept. A player who has just arrived has one that is not in play. */
const pose_t *history_pose(const history_t *history, uint32_t frame);

#endif
