#include "commands.h"

#include "drops.h"
#include "history.h"
#include "link.h"

enum { ROW_SIZE = 40, HEAD_SIZE = 5, COMMAND_PLACED = 1, COMMAND_DISTURBED = 4, STALL_TICKS = 3 };
enum {
    /* A client cannot send more than 1,000 a second that each take time. What it does not use of
     * its allowance is saved up, for the commands that arrive together after a stall. */
    ALLOWED_A_TICK = 110,
    MOST_SAVED_UP = 512,
    /* Past the first half of the queue each player has only an equal share, so that a few
     * flooders cannot crowd the others out. */
    QUEUE_SIZE = 8192,
    EQUAL_SHARE = QUEUE_SIZE / 2 / MAX_CLIENTS,
};

typedef struct {
    uint32_t count;
    uint32_t frame, tick; /* Of the last command. */
    uint32_t allowance, in_tick;
    size_t idle_end; /* One past the last command's place in the queue, if it was idle. Else 0. */
    int16_t delta_angles[3];
    uint8_t buttons;
    bool disturbed;
} sender_t;

static sender_t senders[MAX_SLOTS];
static struct {
    uint32_t tick;
    uint8_t phase;
    size_t count;
} queue;
static uint16_t queued_slots[QUEUE_SIZE];
static uint8_t queued_rows[QUEUE_SIZE][ROW_SIZE];

void commands_clear(void) { memset(&queue, 0, sizeof queue); }

void commands_reset(const player_t *player) {
    senders[player->slot] = (sender_t){.tick = queue.tick, .allowance = MOST_SAVED_UP};
}

uint32_t commands_count(const player_t *player) { return senders[player->slot].count; }

bool commands_disturbed(const player_t *player) { return senders[player->slot].disturbed; }

void commands_frame_end(uint8_t phase) { queue.phase = phase; }

static bool admit(sender_t *sender) {
    if (sender->tick != queue.tick) {
        uint64_t saved = sender->allowance + (uint64_t)(queue.tick - sender->tick) * ALLOWED_A_TICK;
        sender->allowance = saved < MOST_SAVED_UP ? (uint32_t)saved : MOST_SAVED_UP;
        sender->tick = queue.tick;
        sender->in_tick = 0;
    }
    size_t room = sender->in_tick < EQUAL_SHARE ? QUEUE_SIZE : QUEUE_SIZE / 2;
    if (!sender->allowance || queue.count >= room)
        return false;
    sender->allowance--;
    sender->in_tick++;
    return true;
}

/* What the game added to the angle that the client sent. */
static uint16_t offset(float degrees, int16_t sent) {
    float units = degrees * (65536 / 360.0f);
    return units > -1e9f && units < 1e9f
               ? (uint16_t)((int)(units + (units < 0 ? -0.5f : 0.5f)) - sent)
               : 0;
}

void commands_add(const player_t *player, const usercmd_t *sent) {
    sender_t *sender = &senders[player->slot];
    player_view_t view = player_view(player);
    /* The hand goes on moving while commands are lost, so the next one looks like a jump. */
    uint32_t stall_frames = (uint32_t)(STALL_TICKS * game_frames_per_tick());
    bool stalled = history_frame() - sender->frame >= stall_frames;
    /* An idle command takes no time and presses nothing new. The last of a run stands for all of
     * them, so that padding cannot use up the allowance and hide the real ones. */
    bool idle = !sent->msec && sent->buttons == sender->buttons;
    bool replaces = idle && sender->idle_end && sender->tick == queue.tick;
    sender->disturbed =
        game_disturbed(&view, sender->delta_angles) || stalled || (replaces && sender->disturbed);
    sender->frame = history_frame();
    sender->buttons = sent->buttons;
    if (!replaces) {
        sender->count++;
        sender->idle_end = 0;
        if (!admit(sender)) {
            drops_count(DROP_COMMAND_FLOOD);
            return;
        }
        queued_slots[queue.count++] = player->slot;
    }
    size_t end = replaces ? sender->idle_end : queue.count;
    sender->idle_end = idle ? end : 0;
    uint8_t *at = put_u32(put_u32(queued_rows[end - 1], player->connection), sender->count - 1);
    at = put_u8(put_u8(at, sent->msec), sent->buttons);
    at = put_u16(put_u16(at, (uint16_t)sent->angles[PITCH]), (uint16_t)sent->angles[YAW]);
    at = put_u16(put_u16(at, (uint16_t)sent->forward), (uint16_t)sent->side);
    at = put_u8(put_u8(put_u16(at, (uint16_t)sent->up), sent->impulse), sent->light_level);
    at = put_u8(at, COMMAND_PLACED | (sender->disturbed ? COMMAND_DISTURBED : 0));
    at = put_u8(at, queue.phase);
    at = put_u16(at, offset(view.angles[PITCH], sent->angles[PITCH]));
    at = put_u16(at, offset(view.angles[YAW], sent->angles[YAW]));
    for (int axis = 0; axis < 3; axis++)
        at = put_f32(at, view.origin[axis]);
}

/* No sample will count the commands of somebody who has left. */
static void forget_leavers(void) {
    size_t kept = 0;
    for (size_t i = 0; i < queue.count; i++) {
        const player_t *player = player_in_slot(queued_slots[i]);
        if (player && player->connection == get_u32(queued_rows[i]) && kept++ != i)
            memcpy(queued_rows[kept - 1], queued_rows[i], ROW_SIZE);
    }
    queue.count = kept;
}

void commands_write(uint32_t tick) {
    forget_leavers();
    for (size_t done = 0, batch; done < queue.count; done += batch) {
        batch = link_rows_that_fit(HEAD_SIZE, ROW_SIZE, queue.count - done);
        uint8_t *at = link_record(RECORD_COMMANDS, HEAD_SIZE + batch * ROW_SIZE);
        memcpy(put_u8(put_u32(at, tick), ROW_SIZE), queued_rows[done], batch * ROW_SIZE);
    }
    queue.count = 0;
    queue.tick++;
}
