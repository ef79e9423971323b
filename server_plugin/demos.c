#include "demos.h"

#include <inttypes.h>

#include "game.h"
#include "link.h"

enum { MOST_WAITING = 16, STARTS_WITHIN_TICKS = 3 };

static struct {
    enum { IDLE, STARTING, RECORDING } state;
    uint32_t asked_tick, last_tick;
    char name[WIRE_MAX_TEXT + 1];
    int waiting_count;
    uint64_t waiting[MOST_WAITING]; /* The cases that are owed an answer. */
} demo;

static const char *cvar_text(const char *name) {
    const cvar_t *cvar = engine.cvar(name, NULL, 0);
    return cvar ? cvar->string : "";
}

static bool engine_can_record(void) {
    return cvar_text("fs_gamedir")[0] && cvar_text("sv_mvd_enable")[0] > '0';
}

/* The only sign that the engine obeyed. It does not while it records for the mod or the admin, and
 * that recording is not ours to stop. */
static bool file_exists(void) {
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s/demos/%s", cvar_text("fs_gamedir"), demo.name);
    FILE *file = system_open(path);
    if (!file)
        return false;
    fclose(file);
    return true;
}

void demos_clear(void) { memset(&demo, 0, sizeof demo); }

void demos_request(uint64_t case_id, uint32_t stamp, uint16_t seconds, uint32_t tick) {
    if (demo.waiting_count < MOST_WAITING) /* The rest ask again. */
        demo.waiting[demo.waiting_count++] = case_id;
    if (demo.state == IDLE && engine_can_record()) {
        char line[sizeof demo.name + 16];
        snprintf(demo.name, sizeof demo.name, "q2sentry-case%" PRIu64 "-%" PRIu32 ".mvd2", case_id,
                 stamp);
        snprintf(line, sizeof line, "\nmvdrecord %s\n", demo.name);
        engine.AddCommandString(line);
        demo.state = STARTING;
        demo.asked_tick = demo.last_tick = tick;
    }
    if (demo.last_tick < tick + 10u * seconds)
        demo.last_tick = tick + 10u * seconds;
}

void demos_level_started(void) {
    if (demo.state == RECORDING && !strcmp(cvar_text("sv_mvd_maxmaps"), "1"))
        demo.state = IDLE; /* The engine ends it. */
}

void demos_tick(uint32_t tick) {
    if (demo.state == STARTING) {
        if (tick - demo.asked_tick < STARTS_WITHIN_TICKS)
            return;
        demo.state = file_exists() ? RECORDING : IDLE;
    }
    const char *name = demo.state == RECORDING ? demo.name : "";
    while (demo.waiting_count) {
        uint8_t *at = link_record(RECORD_DEMO, 8 + text_size(name));
        put_text(put_u64(at, demo.waiting[--demo.waiting_count]), name);
    }
    if (demo.state == RECORDING && tick >= demo.last_tick) {
        engine.AddCommandString("\nmvdstop\n");
        demo.state = IDLE;
    }
}
