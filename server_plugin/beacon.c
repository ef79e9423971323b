#include "beacon.h"

#include "game.h"
#include "link.h"

enum { INTERVAL_MS = 500 };

static heartbeat_t heartbeat;

static void ignore_sidecar(void) {}

static void ignore_record(uint8_t type, const uint8_t *body, size_t size) {
    (void)type, (void)body, (void)size;
}

static void beat(void) {
    static const link_listener_t deaf = {ignore_sidecar, ignore_record};
    link_poll(&deaf);
    link_heartbeat(&heartbeat);
    link_flush();
}

void beacon_start(int api) {
    fprintf(stderr, "q2sentry: not watching: the mod has game API %d, %s\n", api,
            game_can_read(api) ? "in a layout that we do not know" : "not 3, 4 or 3302");
    char problem[PROBLEM_SIZE];
    settings_default_name(0);
    if (!settings.enabled)
        return;
    heartbeat = (heartbeat_t){.api = (uint32_t)api, .map = "", .hostname = ""};
    if (!link_open(problem))
        fprintf(stderr, "q2sentry: %s\n", problem);
    else if (!system_timer_start(beat, INTERVAL_MS))
        fprintf(stderr, "q2sentry: cannot start a thread: %s\n", system_error());
}

void beacon_stop(void) {
    if (!system_timer_stop())
        return;
    link_record(RECORD_GOODBYE, 0);
    link_flush();
}
