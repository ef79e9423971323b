/* Listens in on the mod's calls to the engine. Each is forwarded unchanged, and none is added. */
#include "combat.h"

#include "blame.h"
#include "commands.h"
#include "hits.h"

enum { SVC_TEMP_ENTITY = 3 };
/* The effects of a wound: to flesh, to armour, and to the two kinds of power armour. */
enum {
    TE_BLOOD = 1,
    TE_SPARKS = 9,
    TE_SCREEN_SPARKS = 12,
    TE_SHIELD_SPARKS = 13,
    TE_BULLET_SPARKS = 14,
    TE_MOREBLOOD = 42,
};

static bool listening;
static int last_bytes[2];

/* Kept out of on_trace, which then saves no registers for the thousand other traces of a frame. */
__attribute__((noinline)) static trace_t watched_trace(const float *start, const float *mins,
                                                       const float *maxs, const float *end,
                                                       edict_t *ignored, int content_mask) {
    trace_t result = engine.trace(start, mins, maxs, end, ignored, content_mask);
    blame_trace(start, mins, end, ignored, &result);
    return result;
}

static trace_t on_trace(const float *start, const float *mins, const float *maxs, const float *end,
                        edict_t *ignored, int content_mask) {
    /* Nearly all traces are players' steps, which wound nobody. */
    if (!listening || (mins && mins[0] != 0 && ignored && ignored->client))
        return engine.trace(start, mins, maxs, end, ignored, content_mask);
    return watched_trace(start, mins, maxs, end, ignored, content_mask);
}

static void on_link(edict_t *ent) {
    if (listening && ent && !ent->linkcount) /* Freeing an entity clears its count. */
        blame_new_entity(ent);
    engine.linkentity(ent);
}

static int on_model_index(const char *path) {
    int index = engine.modelindex(path);
    if (listening)
        weapons_learn_model(index, path);
    return index;
}

static void on_write_byte(int value) {
    last_bytes[0] = last_bytes[1];
    last_bytes[1] = value;
    engine.WriteByte(value);
}

static bool shows_a_wound(int effect) {
    return effect == TE_BLOOD || effect == TE_MOREBLOOD || effect == TE_SPARKS ||
           effect == TE_BULLET_SPARKS || effect == TE_SCREEN_SPARKS || effect == TE_SHIELD_SPARKS;
}

static void on_write_position(const float *position) {
    if (listening && last_bytes[0] == SVC_TEMP_ENTITY && shows_a_wound(last_bytes[1]))
        blame_wound(position);
    last_bytes[0] = last_bytes[1] = 0;
    engine.WritePosition(position);
}

void combat_wrap_imports(game_import_t *imports) {
    listening = false;
    hits_clear();
    commands_clear();
    /* Old 32-bit mods take a trace's result in a way of their own, which a wrapper would break. */
    if (sizeof(void *) < 8)
        return;
    imports->trace = on_trace;
    imports->linkentity = on_link;
    imports->modelindex = on_model_index;
    imports->WriteByte = on_write_byte;
    imports->WritePosition = on_write_position;
}

void combat_level_start(void) {
    listening = true;
    weapons_forget_models();
    blame_level_start();
}

void combat_player_reset(const player_t *player) {
    history_reset(player);
    commands_reset(player);
}

void combat_think_begin(const player_t *player) { blame_thinker(player); }

void combat_think_end(const player_t *player, const usercmd_t *command) {
    blame_thinker(NULL);
    if (player->connection) /* The engine can drop a client in the middle of its command. */
        commands_add(player, command);
}

void combat_frame_begin(void) { blame_thinker(NULL); }

void combat_frame_end(uint32_t tick) {
    history_add_frame();
    hits_frame_end(tick);
}

void combat_finish(uint32_t tick) {
    combat_frame_end(tick); /* For shots since the last frame. */
    hits_send_all();
}
