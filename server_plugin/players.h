/* Who is in each slot: network clients, whom the engine announces, and bots inside the mod. */
#ifndef Q2SENTRY_PLAYERS_H
#define Q2SENTRY_PLAYERS_H

#include "game.h"
#include "userinfo.h"

/* Slot N is entity N + 1. Some mods keep their bots above maxclients. */
enum { MAX_SLOTS = 1024 };

typedef struct {
    uint32_t connection; /* 0 while the sidecar is told of nobody here. */
    uint16_t slot;
    bool network; /* The engine has a client here, as far as it has said. */
    bool mod_bot;
    bool in_game;     /* Has loaded this level. */
    int absent_ticks; /* Since it was last in the game. */
    int announcements_due;
    struct {
        uint32_t commands, claimed_ms; /* Since the last sample. */
        uint64_t unclaimed_ms;         /* By how much the last tick overran their claim. */
        int silent_ticks;
        bool jumped, was_teleporting;
        vec3_t origin;
        play_state_t state;
        int frags;
        bool unclaimed_death; /* In the last tick, with nobody scoring for it yet. */
    } sampling;
    struct {
        bool known;
        uint8_t verdict;
        uint32_t live_seconds;
        text_t findings;
    } judged;
    text_t address, name;
} player_t;

/* Told at once when a connection starts, and just before it ends. */
typedef struct {
    void (*arrived)(const player_t *player);
    void (*leaving)(const player_t *player);
} players_listener_t;

/* Empties every slot. */
void players_start(players_listener_t listener);
/* One more than the highest slot ever used. */
int players_slot_limit(void);
/* These three return NULL where nobody is connected. Any argument is safe. */
player_t *player_in_slot(int slot);
player_t *player_of_edict(const edict_t *ent);
player_t *player_of_connection(uint32_t connection);
edict_t *player_edict(const player_t *player);
/* As others are shown it, such as "male/grunt". Empty where unknown. */
const char *players_skin(const player_t *player);
/* Like game_view, but a player who is still loading is not in play. */
player_view_t player_view(const player_t *player);

/* What the engine and the mod report. */
void players_connected(const edict_t *ent, const char *address, const char *name);
void players_began(const edict_t *ent);
void players_renamed(const edict_t *ent, const char *userinfo);
void players_disconnected(const edict_t *ent);
void players_configstring(int index, const char *value);
void players_level_started(void);

/* Once a tick: finds bots, and forgets the vanished. */
void players_tick(void);
/* The LEAVE and PLAYER records that are due. */
void players_write(uint32_t tick);
void players_announce_all(void);

#endif
