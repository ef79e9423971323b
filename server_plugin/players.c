#include "players.h"

#include "drops.h"
#include "link.h"

enum {
    REPEATS = 3, /* News is sent on this many ticks, in case of loss. */
    ANNOUNCE_EVERY_TICKS = 20,
    /* q2ded does not report a client that leaves while loading. One that was only slow gets a new
     * connection number when it arrives. */
    LOADING_PATIENCE_TICKS = 600,
    /* Bots can vanish while dead, and between levels. */
    BOT_PATIENCE_TICKS = 100,
    PLAYER_SKINS = 1312,
    EXTENDED_PLAYER_SKINS = 12862,
};

static struct {
    players_listener_t listener;
    int slot_limit, leaving_count;
    uint32_t last_connection;
    player_t slots[MAX_SLOTS];
    text_t skin_names[MAX_CLIENTS]; /* The only place where a bot's name shows. */
    text_t skins[MAX_CLIENTS];
    struct {
        uint32_t connection;
        int repeats;
    } leaving[MAX_SLOTS];
} roster;

void players_start(players_listener_t listener) {
    memset(&roster, 0, sizeof roster);
    roster.listener = listener;
}

int players_slot_limit(void) { return roster.slot_limit; }

static player_t *slot_of_edict(const edict_t *ent) {
    int slot = game_edict_number(ent) - 1;
    return slot >= 0 && slot < MAX_SLOTS ? &roster.slots[slot] : NULL;
}

player_t *player_in_slot(int slot) {
    bool taken = slot >= 0 && slot < roster.slot_limit && roster.slots[slot].connection;
    return taken ? &roster.slots[slot] : NULL;
}

player_t *player_of_edict(const edict_t *ent) { return player_in_slot(game_edict_number(ent) - 1); }

player_t *player_of_connection(uint32_t connection) {
    for (int slot = 0; connection && slot < roster.slot_limit; slot++)
        if (roster.slots[slot].connection == connection)
            return &roster.slots[slot];
    return NULL;
}

edict_t *player_edict(const player_t *player) { return game_edict(player->slot + 1); }

player_view_t player_view(const player_t *player) {
    if (!player->in_game)
        return (player_view_t){.state = STATE_NOT_IN_PLAY};
    return game_view(player_edict(player), player->mod_bot);
}

static void start_connection(player_t *player) {
    player->slot = (uint16_t)(player - roster.slots);
    player->connection = ++roster.last_connection;
    player->announcements_due = REPEATS;
    player->absent_ticks = 0;
    player->judged.known = false;
    if (player->slot >= roster.slot_limit)
        roster.slot_limit = player->slot + 1;
    roster.listener.arrived(player);
}

static void end_connection(player_t *player) {
    if (!player->connection)
        return;
    roster.listener.leaving(player);
    if (roster.leaving_count < MAX_SLOTS) {
        roster.leaving[roster.leaving_count].connection = player->connection;
        roster.leaving[roster.leaving_count++].repeats = REPEATS;
    } else {
        drops_count(DROP_LEAVE_QUEUE_FULL); /* The sidecar's own timeout serves. */
    }
    player->connection = 0;
}

static void vacate(player_t *player) {
    end_connection(player);
    *player = (player_t){0};
}

static void enter_game(player_t *player) {
    player->in_game = true;
    player->absent_ticks = 0;
    memset(&player->sampling, 0, sizeof player->sampling);
    player->sampling.jumped = true;
    player->sampling.state = STATE_NOT_IN_PLAY;
}

/* q2pro records demos through a client of its own. */
static bool is_recorder(const player_t *player) {
    return game_is_dedicated() && !strcmp(player->address, "loopback");
}

void players_connected(const edict_t *ent, const char *address, const char *name) {
    player_t *player = slot_of_edict(ent);
    if (!player)
        return;
    vacate(player);
    player->network = true;
    userinfo_copy_field(address, player->address);
    userinfo_copy_field(name, player->name);
    if (!is_recorder(player))
        start_connection(player);
}

void players_began(const edict_t *ent) {
    player_t *player = slot_of_edict(ent);
    if (!player || is_recorder(player))
        return;
    if (!player->network) /* A proxy in front has kept ClientConnect to itself. */
        players_connected(ent, "", "");
    if (!player->connection)
        start_connection(player);
    enter_game(player);
}

static void rename_player(player_t *player, const char *name) {
    if (strcmp(player->name, name)) {
        strcpy(player->name, name);
        player->announcements_due = REPEATS;
    }
}

void players_renamed(const edict_t *ent, const char *userinfo) {
    player_t *player = slot_of_edict(ent);
    text_t name;
    userinfo_name(userinfo, name);
    if (player && player->network)
        rename_player(player, name);
}

void players_disconnected(const edict_t *ent) {
    player_t *player = slot_of_edict(ent);
    if (player)
        vacate(player);
}

void players_configstring(int index, const char *value) {
    int first = game_has_feature(FEATURE_EXTENDED_LIMITS) ? EXTENDED_PLAYER_SKINS : PLAYER_SKINS;
    if (!value || index < first || index >= first + MAX_CLIENTS)
        return;
    const char *after_name = strchr(value, '\\');
    userinfo_copy_field(value, roster.skin_names[index - first]);
    userinfo_copy_field(after_name ? after_name + 1 : "", roster.skins[index - first]);
}

const char *players_skin(const player_t *player) {
    return player->slot < MAX_CLIENTS ? roster.skins[player->slot] : "";
}

void players_level_started(void) {
    for (int slot = 0; slot < roster.slot_limit; slot++)
        roster.slots[slot].in_game = false;
}

static bool holds_player(int slot) {
    if (slot + 1 >= entities->num_edicts)
        return false;
    const edict_t *ent = game_edict(slot + 1);
    return ent->client && ent->inuse;
}

static const char *bot_name(int slot) {
    return slot < MAX_CLIENTS && roster.skin_names[slot][0] ? roster.skin_names[slot] : "bot";
}

static void find_bots(void) {
    for (int slot = 0; slot + 1 < entities->num_edicts; slot++) {
        /* Cameras have a client too, but no body. */
        if (!holds_player(slot) || !game_has_body(game_edict(slot + 1)))
            continue;
        if (slot >= MAX_SLOTS) {
            drops_count(DROP_NO_SLOT);
            continue;
        }
        player_t *player = &roster.slots[slot];
        if (!player->network && !player->mod_bot) {
            player->mod_bot = true;
            start_connection(player);
        }
    }
}

static void follow_bot(player_t *player) {
    if (!holds_player(player->slot)) {
        player->in_game = false;
        return;
    }
    const char *name = bot_name(player->slot);
    if (!player->in_game) {
        if (player->name[0] && strcmp(player->name, name)) { /* Another bot took the place. */
            end_connection(player);
            start_connection(player);
        }
        enter_game(player);
    }
    rename_player(player, name);
}

static void forget_if_gone(player_t *player) {
    if (player->in_game)
        return;
    player->absent_ticks++;
    if (player->mod_bot && player->absent_ticks > BOT_PATIENCE_TICKS)
        vacate(player);
    else if (player->absent_ticks > LOADING_PATIENCE_TICKS)
        end_connection(player);
}

static void write_leaves(void) {
    int kept = 0;
    for (int i = 0; i < roster.leaving_count; i++) {
        put_u32(link_record(RECORD_LEAVE, 4), roster.leaving[i].connection);
        if (--roster.leaving[i].repeats)
            roster.leaving[kept++] = roster.leaving[i];
    }
    roster.leaving_count = kept;
}

static void announce_if_due(player_t *player, uint32_t tick) {
    if (player->announcements_due)
        player->announcements_due--;
    else if ((tick + player->slot) % ANNOUNCE_EVERY_TICKS) /* Spread over the ticks. */
        return;
    size_t size = 7 + text_size(player->address) + text_size(player->name);
    uint8_t *at = put_u32(link_record(RECORD_PLAYER, size), player->connection);
    at = put_u8(put_u16(at, player->slot), player->mod_bot);
    put_text(put_text(at, player->address), player->name);
}

void players_tick(void) {
    find_bots();
    for (int slot = 0; slot < roster.slot_limit; slot++) {
        player_t *player = player_in_slot(slot);
        if (player && player->mod_bot)
            follow_bot(player);
        if (player)
            forget_if_gone(player);
    }
}

void players_write(uint32_t tick) {
    write_leaves(); /* First, so that a slot is free before its next owner is named. */
    for (int slot = 0; slot < roster.slot_limit; slot++)
        if (player_in_slot(slot))
            announce_if_due(&roster.slots[slot], tick);
}

void players_announce_all(void) {
    for (int slot = 0; slot < roster.slot_limit; slot++)
        roster.slots[slot].announcements_due = REPEATS;
}
