#include "sampling.h"

#include <math.h>

#include "drops.h"
#include "following.h"
#include "link.h"
#include "teams.h"
#include "weapons.h"

enum {
    SAMPLE_SIZE = 32,
    BODY_SIZE = 25,
    WEAPON_SIZE = 16,
    /* A SAMPLES record's own, and the whole start of the BODIES record that follows it. */
    HEADS_SIZE = 4 + WIRE_RECORD_HEADER + 2,
    SAMPLE_JUMPED = 1,
    SAMPLE_KILLED = 2,
    SAMPLE_SIGHT_SHIFT = 2,
    TICK_MS = 100,
    MAX_SILENT_TICKS = 10,
};

/* Units per millisecond. The game caps speed at 2; the rest allows for lifts and steps. */
static const float IMPOSSIBLE_SPEED = 2.5f;

void sampling_count_command(player_t *player, const usercmd_t *command) {
    player->sampling.commands++;
    player->sampling.claimed_ms += command->msec;
}

void sampling_notice_jumps(void) {
    for (int slot = 0; slot < players_slot_limit(); slot++) {
        player_t *player = player_in_slot(slot);
        if (!player || !player->in_game)
            continue;
        int event = player_edict(player)->s.event;
        if (event == EV_PLAYER_TELEPORT || event == EV_OTHER_TELEPORT)
            player->sampling.jumped = true;
    }
}

/* Some mods move a player with no event. A client that catches up after lag claims more time. */
static bool moved_too_far(const player_t *player, const vec3_t origin) {
    float squared = 0;
    for (int axis = 0; axis < 3; axis++) {
        float step = origin[axis] - player->sampling.origin[axis];
        squared += step * step;
    }
    uint32_t ms = player->sampling.claimed_ms > TICK_MS ? player->sampling.claimed_ms : TICK_MS;
    float reach = IMPOSSIBLE_SPEED * (float)ms;
    return squared > reach * reach;
}

/* While a busy server falls behind, honest clients claim more than a tick's time per tick. The
 * commands that queued during a hang may come a tick after it, so unclaimed time lasts that long. */
static uint16_t claim_per_tick(player_t *player, uint64_t wall_ms) {
    uint64_t claimed_ms = player->sampling.claimed_ms;
    uint64_t passed_ms = wall_ms > TICK_MS ? wall_ms : TICK_MS;
    if (claimed_ms > passed_ms) {
        passed_ms += player->sampling.unclaimed_ms;
        passed_ms = passed_ms < claimed_ms ? passed_ms : claimed_ms;
    }
    uint64_t used_ms = claimed_ms > TICK_MS ? claimed_ms : TICK_MS;
    player->sampling.unclaimed_ms = wall_ms > used_ms ? wall_ms - used_ms : 0;
    return clamp_u16((int64_t)((claimed_ms * TICK_MS + passed_ms / 2) / passed_ms));
}

/* A chase camera shows its target's frags, so only those who were in the game count. */
static bool scored(const player_t *player, const player_view_t *view) {
    return player->sampling.state != STATE_NOT_IN_PLAY && view->state != STATE_NOT_IN_PLAY &&
           view->frags > player->sampling.frags;
}

/* The killer's HUD can show the frag a frame after the death. */
static bool killed(player_t *player, const player_view_t *view, int scorers) {
    bool died = player->sampling.state == STATE_PLAYING && view->state == STATE_DEAD;
    bool by_another = scorers > scored(player, view);
    bool was_killed = (died || player->sampling.unclaimed_death) && by_another;
    player->sampling.unclaimed_death = died && !by_another;
    player->sampling.state = view->state;
    player->sampling.frags = view->frags;
    return was_killed;
}

static void write_sample(uint8_t *at, player_t *player, uint64_t wall_ms, int scorers,
                         sight_t sight) {
    player_view_t view = player_view(player);
    uint8_t flags = killed(player, &view, scorers) ? SAMPLE_KILLED : 0;
    if (!isfinite(view.origin[0] + view.origin[1] + view.origin[2])) {
        drops_count(DROP_BAD_POSITION);
        view = (player_view_t){.state = STATE_NOT_IN_PLAY};
    }

    if (player->mod_bot || player->sampling.commands)
        player->sampling.silent_ticks = 0;
    else if (player->sampling.silent_ticks < MAX_SILENT_TICKS)
        player->sampling.silent_ticks++;
    else
        view.state = STATE_NOT_IN_PLAY;
    if (view.state == STATE_PLAYING)
        flags |= (uint8_t)(sight << SAMPLE_SIGHT_SHIFT);

    bool jumped = player->sampling.jumped || moved_too_far(player, view.origin) ||
                  (view.teleporting && !player->sampling.was_teleporting);

    at = put_u32(at, player->connection);
    for (int axis = 0; axis < 3; axis++)
        at = put_f32(at, view.origin[axis]);
    at = put_f32(put_f32(at, view.angles[YAW]), view.angles[PITCH]);
    at = put_u8(put_u8(at, (uint8_t)view.state), flags | (jumped ? SAMPLE_JUMPED : 0));
    at = put_u16(at, clamp_u16(player->sampling.commands));
    at = put_u16(at, claim_per_tick(player, wall_ms));
    put_u16(at, clamp_u16(view.ping_ms));

    memcpy(player->sampling.origin, view.origin, sizeof view.origin);
    player->sampling.was_teleporting = view.teleporting;
    player->sampling.jumped = false;
    player->sampling.commands = player->sampling.claimed_ms = 0;
}

static uint8_t whole(float value, float low, float high) {
    return (uint8_t)(int)(value > low ? value < high ? value : high : low);
}

static void write_body(uint8_t *at, const player_t *player, teams_t teams) {
    player_view_t view = player_view(player);
    memset(at, 0, BODY_SIZE);
    if (view.state == STATE_NOT_IN_PLAY)
        return;
    const edict_t *ent = player_edict(player);
    char weapon[WEAPON_NAME_SIZE];
    weapons_name(&view, player->mod_bot, 0, weapon);
    /* In quarters of a unit, as the player's own client is told it. */
    at = put_f32(at, fabsf(view.eye_height) < 1e3f ? (float)(int)(4 * view.eye_height) / 4 : 0);
    at = put_u8(at, whole((ent->maxs[0] - ent->mins[0]) / 2, 1, 255));
    at = put_u8(put_u8(at, whole(ent->mins[2], -128, 127)), whole(ent->maxs[2], -128, 127));
    at = put_u16(at, teams == TEAMS_NONE ? 0 : (uint16_t)(1 + teams_number(teams, player) % 65535));
    memcpy(at, weapon, strlen(weapon) < WEAPON_SIZE ? strlen(weapon) : WEAPON_SIZE);
}

void sampling_write(uint32_t tick, uint64_t wall_ms) {
    player_t *present[MAX_SLOTS];
    size_t count = 0;
    for (int slot = 0; slot < players_slot_limit(); slot++)
        if (player_in_slot(slot))
            present[count++] = player_in_slot(slot);

    int scorers = 0;
    for (size_t i = 0; i < count; i++) {
        player_view_t view = player_view(present[i]);
        scorers += scored(present[i], &view);
    }

    sight_t sights[MAX_SLOTS];
    following_tick(present, count, sights);

    teams_t teams = teams_now();
    for (size_t done = 0, batch; done < count; done += batch) {
        batch = link_rows_that_fit(HEADS_SIZE, SAMPLE_SIZE + BODY_SIZE, count - done);
        uint8_t *at = put_u32(link_record(RECORD_SAMPLES, 4 + batch * SAMPLE_SIZE), tick);
        for (size_t i = done; i < done + batch; i++, at += SAMPLE_SIZE)
            write_sample(at, present[i], wall_ms, scorers, sights[i]);
        at = link_record(RECORD_BODIES, 2 + batch * BODY_SIZE);
        at = put_u8(put_u8(at, done + batch < count), BODY_SIZE);
        for (size_t i = done; i < done + batch; i++, at += BODY_SIZE)
            write_body(at, present[i], teams);
    }
}
