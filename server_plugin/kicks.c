/* A game library can only kick by queueing console text, and the engine may run that much later:
 * q2ded holds whatever follows `gamemap` until somebody enters the new level, by when the slot can
 * have a new owner. So the queued text is not `kick 3` but a cvar's name, `$q2sentry_kick_3`, which
 * the engine expands as it runs the line. The cvar holds `kick 3` only while that is still right.
 */
#include "kicks.h"

#include <stdio.h>

#include "drops.h"
#include "link.h"

typedef enum {
    KICKED,
    WRONG_CONNECTION,
    EXPIRED,
    NOT_NOW,
    MOD_BOT,
    STAYED,
    UNDER_WAY,
    DROPPED, /* The engine tells the client only at the end of its next frame. */
} result_t;

enum { REMEMBERED = 2 * MAX_CLIENTS, PATIENCE_TICKS = 10 };

typedef struct {
    kick_request_t request;
    result_t result;
    bool report_due, level_ended;
    uint32_t queued_tick;
} kick_t;

static kick_t kicks[REMEMBERED];
static int count, oldest;

static void set_trigger(int slot, bool armed) {
    char cvar[32], command[32] = "";
    snprintf(cvar, sizeof cvar, "q2sentry_kick_%d", slot);
    if (armed)
        snprintf(command, sizeof command, "kick %d", slot);
    engine.cvar_forceset(cvar, command);
}

static void finish(kick_t *kick, result_t result) {
    if (kick->result == UNDER_WAY)
        set_trigger(kick->request.slot, false);
    kick->result = result;
    kick->report_due = true;
}

static result_t judge(const kick_request_t *request, uint32_t tick) {
    const player_t *player = player_in_slot(request->slot);
    if (tick > request->last_valid_tick ||
        (request->last_valid_ms && system_ms() > request->last_valid_ms))
        return EXPIRED;
    if (!player || player->connection != request->connection)
        return WRONG_CONNECTION;
    if (player->mod_bot)
        return MOD_BOT;
    /* q2ded would drop a loading client without telling, so nothing could be confirmed. */
    return player->in_game ? UNDER_WAY : NOT_NOW;
}

static kick_t *recall(const kick_request_t *request) {
    for (int i = 0; i < count; i++)
        if (kicks[i].request.id == request->id &&
            kicks[i].request.connection == request->connection)
            return &kicks[i];
    return NULL;
}

static kick_t *make_room(void) {
    if (count < REMEMBERED)
        return &kicks[count++];
    kick_t *kick = &kicks[oldest];
    oldest = (oldest + 1) % REMEMBERED;
    if (kick->result == UNDER_WAY || kick->report_due)
        drops_count(DROP_KICK_QUEUE_FULL);
    finish(kick, NOT_NOW);
    return kick;
}

void kicks_request(const kick_request_t *request, uint32_t tick) {
    kick_t *kick = recall(request);
    if (kick && kick->result != NOT_NOW) {
        kick->report_due = kick->result != UNDER_WAY;
        return;
    }
    if (!kick)
        kick = make_room();
    result_t result = judge(request, tick);
    *kick = (kick_t){*request, result, .report_due = result != UNDER_WAY, .queued_tick = tick};
    if (result == UNDER_WAY) {
        char line[32];
        snprintf(line, sizeof line, "\n$q2sentry_kick_%d\n", request->slot);
        set_trigger(request->slot, true);
        if (request->notice[0])
            engine.cprintf(game_edict(request->slot + 1), PRINT_CHAT, "%s\n", request->notice);
        engine.AddCommandString(line);
    }
}

void kicks_connection_ended(const player_t *player) {
    for (int i = 0; i < count; i++)
        if (kicks[i].result == UNDER_WAY && kicks[i].request.connection == player->connection)
            finish(&kicks[i], DROPPED);
}

void kicks_level_ending(void) {
    for (int i = 0; i < count; i++) {
        if (kicks[i].result == UNDER_WAY)
            finish(&kicks[i], NOT_NOW);
        kicks[i].level_ended = true;
    }
}

void kicks_clear(void) {
    kicks_level_ending();
    count = oldest = 0;
}

void kicks_tick(uint32_t tick) {
    for (kick_t *kick = kicks; kick < kicks + count; kick++) {
        if (kick->result == DROPPED && kick->level_ended) {
            /* After `map` that frame never comes, and neither does another tick of ours. */
            kick->level_ended = false;
            continue;
        }
        if (kick->result == DROPPED)
            finish(kick, KICKED);
        else if (kick->result == UNDER_WAY && tick > kick->request.last_valid_tick)
            finish(kick, EXPIRED);
        else if (kick->result == UNDER_WAY && tick - kick->queued_tick > PATIENCE_TICKS)
            finish(kick, STAYED);
        if (kick->report_due)
            put_u8(put_u32(link_record(RECORD_KICK_RESULT, 5), kick->request.id),
                   (uint8_t)kick->result);
        kick->report_due = false;
    }
}
