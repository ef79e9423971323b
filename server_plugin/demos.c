#include "demos.h"

#include <inttypes.h>

#include "game.h"
#include "link.h"

enum { MOST_WAITING = 16, STARTS_WITHIN_TICKS = 3, READ_EVERY_TICKS = 10, MAGIC_SIZE = 4 };

static struct {
    enum { IDLE, WANTED, ASKED, RECORDING } state;
    bool others_record;
    uint32_t asked_tick, last_tick;
    long next_message; /* How far our file has been read. */
    char name[WIRE_MAX_TEXT + 1];
    int waiting_count;
    uint64_t waiting[MOST_WAITING]; /* The cases that are owed an answer. */
} demo;

static const char *cvar_text(const char *name, const char *if_missing) {
    const cvar_t *cvar = engine.cvar(name, NULL, 0);
    return cvar ? cvar->string : if_missing;
}

static bool ends_with_the_map(void) { return !strcmp(cvar_text("sv_mvd_maxmaps", "1"), "1"); }

/* Either of the last two settings means recordings that start where we cannot see it: from text
 * that the mod sends to the recorder's own client, or from a script at a map change. */
static bool may_record(void) {
    return !demo.others_record && cvar_text("fs_gamedir", "")[0] &&
           cvar_text("sv_mvd_enable", "0")[0] > '0' &&
           cvar_text("sv_mvd_autorecord", "0")[0] <= '0' && ends_with_the_map();
}

/* Each message begins with its length, and the engine closes a demo with a length of 0. */
static bool has_ended(FILE *file) {
    uint8_t length[2];
    while (!fseek(file, demo.next_message, SEEK_SET) && fread(length, sizeof length, 1, file)) {
        if (!get_u16(length))
            return true;
        demo.next_message += (long)sizeof length + get_u16(length);
    }
    return false;
}

/* Our file is the only sign that the engine obeyed, and that it still records for us. */
static void look_at_file(void) {
    if (demo.state != ASKED && demo.state != RECORDING)
        return;
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "%s/demos/%s", cvar_text("fs_gamedir", ""), demo.name);
    FILE *file = system_open(path);
    if (file) {
        demo.state = has_ended(file) ? IDLE : RECORDING;
        fclose(file);
    }
}

static void stop_if_ours(void) {
    look_at_file();
    if (demo.state == RECORDING) {
        engine.AddCommandString("\nmvdstop\n");
        demo.state = IDLE;
    }
}

/* After the mod's frame, so that the engine has run it before the mod can queue anything more. */
static void start(uint32_t tick) {
    demo.state = may_record() ? ASKED : IDLE;
    if (demo.state == IDLE)
        return;
    char line[sizeof demo.name + 16];
    snprintf(line, sizeof line, "\nmvdrecord %s\n", demo.name);
    engine.AddCommandString(line);
    demo.asked_tick = tick;
    demo.next_message = MAGIC_SIZE;
}

static void answer(void) {
    const char *name = demo.state == RECORDING ? demo.name : "";
    while (demo.waiting_count) {
        uint8_t *at = link_record(RECORD_DEMO, 8 + text_size(name));
        put_text(put_u64(at, demo.waiting[--demo.waiting_count]), name);
    }
}

void demos_clear(void) { memset(&demo, 0, sizeof demo); }

void demos_request(uint64_t case_id, uint32_t stamp, uint16_t seconds, uint32_t tick) {
    if (demo.waiting_count == MOST_WAITING) /* The rest ask again. */
        return;
    demo.waiting[demo.waiting_count++] = case_id;
    if (demo.state == RECORDING && demo.waiting_count == 1)
        look_at_file();
    if (demo.state == IDLE) {
        snprintf(demo.name, sizeof demo.name, "q2sentry-case%" PRIu64 "-%" PRIu32 ".mvd2", case_id,
                 stamp);
        demo.state = WANTED;
        demo.last_tick = tick;
    }
    if (demo.last_tick < tick + 10u * seconds)
        demo.last_tick = tick + 10u * seconds;
}

void demos_on_mod_command(const char *text) {
    if (strstr(text, "mvdrecord")) {
        demo.others_record = true;
        stop_if_ours();
    }
    engine.AddCommandString(text);
}

void demos_level_started(void) {
    if (demo.state == RECORDING && ends_with_the_map())
        demo.state = IDLE;
}

void demos_tick(uint32_t tick) {
    if (demo.state == WANTED)
        start(tick);
    if (demo.state == ASKED && tick - demo.asked_tick < STARTS_WITHIN_TICKS)
        return;
    if (demo.waiting_count || tick % READ_EVERY_TICKS == 0)
        look_at_file();
    /* Refused, most likely. It stays ASKED, since the command may only be held up by a `wait`. */
    demo.others_record |= demo.state == ASKED;
    answer();
    if (demo.state == RECORDING && (tick >= demo.last_tick || demo.others_record))
        stop_if_ours();
}
