#include "bans.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "ban_list.h"
#include "drops.h"
#include "link.h"

/* Engines let clients download neither dot files nor files at the top of the folder. */
#define BANS_FILE ".q2sentry.bans"

enum { PART_HEADER = BAN_LIST_ID + 8, SAVER_WAKES_MS = 100, RETRY_SAVING_MS = 30000 };

/* One is in use while the other arrives. Memory that no list has reached costs nothing. */
static ban_list_t lists[2];

static struct {
    ban_list_t *held, *arriving;
    uint8_t arriving_id[BAN_LIST_ID];
    size_t arriving_total;
    bool report_due, saver_running;
    uint64_t save_asked_ms;
    char path[PATH_SIZE + 32], draft_path[PATH_SIZE + 64];
} bans;

/* While `save_due` is set, the saver's thread reads `held`, so that must stay as it is. */
static atomic_bool save_due, save_failed;

static void save_if_due(void) {
    if (!save_due)
        return;
    save_failed = !system_replace(bans.path, bans.draft_path, bans.held->bytes, bans.held->size);
    save_due = false;
}

static void save_soon(void) {
    bans.save_asked_ms = system_ms();
    if (!bans.saver_running)
        bans.saver_running = system_timer_start(save_if_due, SAVER_WAKES_MS);
    if (bans.saver_running)
        save_due = true;
    else
        save_failed = true;
}

void bans_open(void) {
    memset(&bans, 0, sizeof bans);
    save_due = save_failed = false;
    bans.held = &lists[0];
    bans.arriving = &lists[1];
    bans.held->size = bans.arriving->size = 0;
    snprintf(bans.path, sizeof bans.path, "%s/" BANS_FILE, settings.folder);
    /* Several servers may share the folder. */
    snprintf(bans.draft_path, sizeof bans.draft_path, "%s.%" PRIx64, bans.path,
             link_status()->load_id);
    FILE *file = system_open(bans.path);
    if (!file)
        return;
    bans.held->size = fread(bans.held->bytes, 1, BAN_LIST_MAX, file);
    fclose(file);
    if (!ban_list_is_whole(bans.held)) {
        bans.held->size = 0;
        engine.cprintf(NULL, PRINT_HIGH, "q2sentry: " BANS_FILE " is damaged, and is not used\n");
    }
}

void bans_close(void) {
    if (bans.saver_running)
        system_timer_stop();
    bans.saver_running = false;
    save_if_due();
}

static bool parse_address(const char *text, uint8_t bytes[16]) {
    char mapped[sizeof "::ffff:" + sizeof(text_t)];
    snprintf(mapped, sizeof mapped, "%s%s", strchr(text, ':') ? "" : "::ffff:", text);
    return system_parse_ipv6(mapped, bytes);
}

static int connected_as(const char *address, const char *name) {
    int count = 0;
    for (int slot = 0; slot < players_slot_limit(); slot++) {
        const player_t *player = player_in_slot(slot);
        count += player && !strcmp(player->address, address) && !strcmp(player->name, name);
    }
    return count;
}

const char *bans_refusal(const char *userinfo) {
    uint64_t now = system_unix_seconds();
    if (!ban_list_any_in_force(bans.held, now))
        return NULL;
    if (userinfo_hides_address(userinfo))
        return "Your userinfo is too long. Shorten it, and connect again.";
    text_t address, name;
    userinfo_address(userinfo, address);
    userinfo_name(userinfo, name);
    uint8_t bytes[16];
    if (!parse_address(address, bytes))
        return NULL;
    const char *notice = ban_list_notice(bans.held, bytes, now);
    return notice && connected_as(address, name) >= ban_list_passes(bans.held, bytes, name) ? notice
                                                                                            : NULL;
}

void bans_take_part(const uint8_t *body, size_t size) {
    if (size < PART_HEADER) {
        drops_count(DROP_BAD_RECORD);
        return;
    }
    size_t total = get_u32(body + BAN_LIST_ID), offset = get_u32(body + BAN_LIST_ID + 4);
    size -= PART_HEADER;
    if (total < BAN_LIST_ID || total > BAN_LIST_MAX || offset > total || size > total - offset) {
        drops_count(DROP_BAD_RECORD);
        return;
    }
    if (memcmp(body, bans.arriving_id, BAN_LIST_ID) || total != bans.arriving_total) {
        memcpy(bans.arriving_id, body, BAN_LIST_ID);
        bans.arriving_total = total;
        bans.arriving->size = 0;
    }
    if (offset != bans.arriving->size) /* A repeat, or one after a loss. It is asked for again. */
        return;
    memcpy(bans.arriving->bytes + offset, body + PART_HEADER, size);
    bans.arriving->size += size;
    bans.report_due = true;
}

static void use_arrived_list(void) {
    ban_list_t *old = bans.held;
    bans.held = bans.arriving;
    bans.arriving = old;
    bans.arriving->size = bans.arriving_total = 0;
    memset(bans.arriving_id, 0, BAN_LIST_ID);
    save_soon();
}

void bans_tick(bool heartbeat) {
    if (!save_due && bans.arriving_total && bans.arriving->size == bans.arriving_total)
        use_arrived_list();
    else if (save_failed && !save_due && system_ms() - bans.save_asked_ms > RETRY_SAVING_MS)
        save_soon();
    if (!heartbeat && !bans.report_due)
        return;
    bans.report_due = false;
    uint8_t *at = link_record(RECORD_BANS_HELD, 2 * BAN_LIST_ID + 5);
    memset(at, 0, BAN_LIST_ID);
    if (bans.held->size)
        memcpy(at, bans.held->bytes, BAN_LIST_ID);
    memcpy(at + BAN_LIST_ID, bans.arriving_id, BAN_LIST_ID);
    put_u8(put_u32(at + 2 * BAN_LIST_ID, (uint32_t)bans.arriving->size), save_failed);
}
