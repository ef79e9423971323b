#include "damage.h"

#include "weapons.h"

static int loss_in_tick_from(const history_t *victim, uint32_t first) {
    int loss = 0;
    for (int i = 0; i < game_frames_per_tick(); i++)
        if ((int32_t)(victim->pose_frame - first) >= i) /* Later ones may never have come. */
            loss += history_pose(victim, first + (uint32_t)i)->loss;
    return loss;
}

/* In Action most wounds do their damage by bleeding: each tick takes a fifth of what is left.
 * So the rise in the loss is a fifth of the new wound. A kick, or a hit on a vest, hurts at once.
 */
static int estimate_from_bleeding(const history_t *victim, uint32_t frame) {
    uint32_t tick = (uint32_t)game_frames_per_tick();
    int before = loss_in_tick_from(victim, frame - tick);
    int during = loss_in_tick_from(victim, frame);
    int after = loss_in_tick_from(victim, frame + tick);
    int fivefold_rise = 5 * during - 4 * before;
    if (fivefold_rise <= 0)
        return 0;
    bool died = history_pose(victim, frame + tick - 1)->state != STATE_PLAYING;
    /* Of the 4/5 of the rise that bleeding would add to the next tick, is half there? */
    bool bleeds_on = 25 * after - 16 * before > 2 * fivefold_rise;
    return died || bleeds_on ? fivefold_rise : fivefold_rise / 5;
}

int damage_in_frame(const history_t *victim, uint32_t frame) {
    return weapons_cause_bleeding() ? estimate_from_bleeding(victim, frame)
                                    : history_pose(victim, frame)->loss;
}
