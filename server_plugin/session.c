#include "session.h"

#include "bans.h"
#include "combat.h"
#include "commands.h"
#include "demos.h"
#include "drops.h"
#include "hits.h"
#include "kicks.h"
#include "sampling.h"
#include "teams.h"

enum { HEARTBEAT_TICKS = 10, HEARTBEAT_MS = 1000, VERDICT_SIZE = 9, RECORD_DEMO_SIZE = 14 };
enum { KICK_SIZE = 14, KICK_NOTICE_AT = KICK_SIZE + 9 };

static struct {
    uint32_t tick, heartbeat_tick, level;
    uint64_t heartbeat_ms, last_tick_ms;
    uint64_t frame_ms; /* When this frame began: commands arrive between frames. */
    bool heartbeat_due;
    int into_tick; /* Rises by 10 a frame, so a tick is over when it reaches the frame rate. */
    text_t map;
} session;

static void on_new_sidecar(void) {
    session.heartbeat_due = true;
    players_announce_all();
    kicks_clear();
}

static void take_verdicts(const uint8_t *at, size_t size) {
    for (; size >= VERDICT_SIZE; at += VERDICT_SIZE, size -= VERDICT_SIZE) {
        player_t *player = player_of_connection(get_u32(at));
        if (player) {
            player->judged.known = true;
            player->judged.verdict = at[4];
            player->judged.live_seconds = get_u32(at + 5);
            player->judged.findings[0] = '\0'; /* Those that still stand follow. */
        }
    }
    if (size)
        drops_count(DROP_BAD_RECORD);
}

static void take_kick(const uint8_t *body, size_t size) {
    kick_request_t request = {.id = get_u32(body),
                              .slot = get_u16(body + 4),
                              .connection = get_u32(body + 6),
                              .last_valid_tick = get_u32(body + 10)};
    if (size >= KICK_NOTICE_AT) {
        size_t length = body[KICK_NOTICE_AT - 1];
        request.last_valid_ms = get_u64(body + KICK_SIZE);
        if (length <= WIRE_MAX_NOTICE && length <= size - KICK_NOTICE_AT)
            memcpy(request.notice, body + KICK_NOTICE_AT, length);
    }
    kicks_request(&request, session.tick);
}

static void take_findings(const uint8_t *at, size_t size) {
    if (size < 5 || at[4] > WIRE_MAX_TEXT || size < 5u + at[4]) {
        drops_count(DROP_BAD_RECORD);
        return;
    }
    player_t *player = player_of_connection(get_u32(at));
    if (!player)
        return;
    for (int i = 0; i < at[4]; i++)
        player->judged.findings[i] = at[5 + i] >= ' ' && at[5 + i] <= '~' ? (char)at[5 + i] : '?';
    player->judged.findings[at[4]] = '\0';
}

static void on_record(uint8_t type, const uint8_t *body, size_t size) {
    if (type == RECORD_VERDICTS) {
        take_verdicts(body, size);
    } else if (type == RECORD_FINDINGS) {
        take_findings(body, size);
    } else if (type == RECORD_KICK && size >= KICK_SIZE) {
        take_kick(body, size);
    } else if (type == RECORD_BAN_LIST) {
        bans_take_part(body, size);
    } else if (type == RECORD_RECORD_DEMO && size >= RECORD_DEMO_SIZE) {
        demos_request(get_u64(body), get_u32(body + 8), get_u16(body + 12), session.tick);
    } else if (type == RECORD_KICK || type == RECORD_RECORD_DEMO) {
        drops_count(DROP_BAD_RECORD);
    }
}

const link_listener_t session_listener = {on_new_sidecar, on_record};

bool session_open(char problem[PROBLEM_SIZE]) {
    memset(&session, 0, sizeof session);
    players_start((players_listener_t){combat_player_reset, kicks_connection_ended});
    demos_clear();
    if (!link_open(problem))
        return false;
    bans_open();
    return true;
}

void session_close(void) {
    combat_finish(session.tick);
    kicks_level_ending();
    kicks_tick(session.tick);
    kicks_clear();
    link_drops();
    link_record(RECORD_GOODBYE, 0);
    link_flush();
    link_close();
    bans_close();
}

void session_level_start(const char *map) {
    userinfo_copy_field(map, session.map);
    session.heartbeat_due = true;
    session.into_tick = 0;
    session.level++;
    kicks_level_ending();
    players_level_started();
    combat_level_start();
    teams_level_start();
    demos_level_started();
}

void session_frame_begin(void) {
    session.frame_ms = system_ms();
    /* Before the mod's frame, so that a kick is queued ahead of any map change that it decides. */
    if (session.into_tick < 10)
        link_poll(&session_listener);
    combat_frame_begin();
}

static void heartbeat_if_due(void) {
    if (!session.heartbeat_due && session.tick - session.heartbeat_tick < HEARTBEAT_TICKS &&
        session.frame_ms - session.heartbeat_ms < HEARTBEAT_MS)
        return;
    session.heartbeat_due = false;
    session.heartbeat_tick = session.tick;
    session.heartbeat_ms = session.frame_ms;
    heartbeat_t heartbeat = {.tick = session.tick,
                             .api = (uint32_t)game_api(),
                             .frames_per_second = game_frames_per_second(),
                             .port = game_port(),
                             .readable = true,
                             .map = session.map,
                             .hostname = game_hostname(),
                             .level = session.level};
    heartbeat.checksum.known = game_map_checksum(&heartbeat.checksum.value);
    link_heartbeat(&heartbeat);
}

void session_frame_end(void) {
    combat_frame_end(session.tick);
    sampling_notice_jumps();
    int rate = game_frames_per_second();
    bool tick_over = (session.into_tick += 10) >= rate;
    session.into_tick %= rate;
    commands_frame_end(tick_over ? 0 : (uint8_t)(256 * session.into_tick / rate));
    if (!tick_over)
        return;
    heartbeat_if_due();
    bans_tick(session.heartbeat_tick == session.tick);
    demos_tick(session.tick);
    kicks_tick(session.tick);
    players_tick();
    hits_send_of_leavers();
    players_write(session.tick);
    commands_write(session.tick);
    sampling_write(session.tick, session.frame_ms - session.last_tick_ms);
    session.last_tick_ms = session.frame_ms;
    hits_send_due(session.tick);
    link_flush();
    session.tick++;
}
