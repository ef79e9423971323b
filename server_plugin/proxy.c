/* The entry points. The engine takes the plugin for the game library; the plugin loads the real one
 * and forwards every call unchanged.
 *
 * Both function tables are hooked in place rather than copied. The engine then reads the mod's
 * entity count as it is even in the middle of a call, and entries that a fork has appended to
 * either table get through. */
#include <ctype.h>

#include "bans.h"
#include "beacon.h"
#include "combat.h"
#include "console.h"
#include "demos.h"
#include "library.h"
#include "sampling.h"
#include "session.h"

static game_export_t *hooked; /* The mod's table. */
static game_export_t real;    /* Its functions as they were. */
static bool configured, watching;
static char problem[PROBLEM_SIZE]; /* Why not, for either. */
static bool loaded_by_engine;
static bool disguising; /* We have asked for IPv6 addresses, which the mod does not expect. */
/* Above 0 inside the mod. One that calls its own table from there is driving a bot. */
static int depth;

#define FORWARD(call) (depth++, real.call, depth--)

static bool from_engine(void) { return watching && depth == 0; }

static void on_configstring(int index, const char *value) {
    if (watching)
        players_configstring(index, value);
    engine.configstring(index, value);
}

static void say_why_not(void) {
    engine.cprintf(NULL, PRINT_HIGH, "q2sentry: not watching: %s\n", problem);
}

static void on_init(void) {
    FORWARD(Init());
    bool readable = game_start(hooked);
    settings_apply_cvars();
    settings_default_name(game_port());
    if (configured && !readable) {
        beacon_start(game_api());
        fail(problem, "the mod's table is not laid out as we know game API %d", game_api());
    } else if (configured) {
        watching = settings.enabled ? session_open(problem) : fail(problem, "it is switched off");
    }
    /* A proxy in front would get the real addresses too, and may not survive them. */
    disguising = watching && loaded_by_engine && game_add_feature(FEATURE_IPV6);
    /* Whatever is wrong with the link, the game goes on. */
    if (watching)
        engine.cprintf(NULL, PRINT_HIGH, "q2sentry: watching, sidecar %s\n", settings.to);
    else
        say_why_not();
}

/* In case the library stays in memory, and hands out the same table again. */
static void unhook(void) { memcpy(hooked, &real, offsetof(game_export_t, entities)); }

static void on_shutdown(void) {
    if (watching)
        session_close();
    beacon_stop();
    watching = false;
    unhook();
    real.Shutdown();
}

static void on_spawn_entities(const char *map, const char *contents, const char *spawn_point) {
    if (from_engine())
        session_level_start(map);
    FORWARD(SpawnEntities(map, contents, spawn_point));
}

static int on_client_connect(edict_t *ent, char *userinfo) {
    if (!from_engine())
        return real.ClientConnect(ent, userinfo);
    text_t address, name; /* Read first, since the mod may rewrite the string. */
    userinfo_address(userinfo, address);
    userinfo_name(userinfo, name);
    /* The engine has given the slot away, whatever the mod answers. */
    const player_t *earlier = player_of_edict(ent);
    if (!earlier || !earlier->mod_bot)
        players_disconnected(ent);
    const char *refusal = bans_refusal(userinfo);
    if (refusal) {
        userinfo_refuse(userinfo, refusal);
        return 0;
    }
    if (disguising && !userinfo_disguise_ipv6(userinfo))
        return 0; /* As the engine does when the address does not fit. */
    depth++;
    int accepted = real.ClientConnect(ent, userinfo);
    depth--;
    if (accepted)
        players_connected(ent, address, name);
    return accepted;
}

static void on_client_begin(edict_t *ent) {
    if (from_engine())
        players_began(ent);
    FORWARD(ClientBegin(ent));
}

static void on_userinfo_changed(edict_t *ent, char *userinfo) {
    FORWARD(ClientUserinfoChanged(ent, userinfo));
    if (from_engine()) /* Afterwards: a mod that forbids the new name puts the old one back. */
        players_renamed(ent, userinfo);
}

static void on_client_disconnect(edict_t *ent) {
    FORWARD(ClientDisconnect(ent));
    if (watching) /* At any depth: an engine may drop a client while the mod writes to it. */
        players_disconnected(ent);
}

static void on_client_command(edict_t *ent) { FORWARD(ClientCommand(ent)); }

static void on_client_think(edict_t *ent, usercmd_t *command) {
    player_t *player = from_engine() ? player_of_edict(ent) : NULL;
    const usercmd_t as_sent = *command; /* The mod may change it. */
    if (player) {
        sampling_count_command(player, &as_sent);
        combat_think_begin(player);
    }
    FORWARD(ClientThink(ent, command));
    if (player)
        combat_think_end(player, &as_sent);
}

static void on_run_frame(void) {
    bool observed = from_engine();
    if (observed)
        session_frame_begin();
    FORWARD(RunFrame());
    if (observed)
        session_frame_end();
}

static bool is_our_command(const char *typed) {
    const char *ours = "q2sentry";
    for (; *ours && tolower((unsigned char)*typed) == *ours; ours++)
        typed++;
    return !*ours && !*typed;
}

static void on_server_command(void) {
    if (!is_our_command(engine.argv(1)))
        FORWARD(ServerCommand());
    else if (watching)
        console_report();
    else
        say_why_not();
}

static game_export_t *hook(game_export_t *exports) {
    hooked = exports;
    real = *exports;
    exports->Init = on_init;
    exports->Shutdown = on_shutdown;
    exports->SpawnEntities = on_spawn_entities;
    exports->ClientConnect = on_client_connect;
    exports->ClientBegin = on_client_begin;
    exports->ClientUserinfoChanged = on_userinfo_changed;
    exports->ClientDisconnect = on_client_disconnect;
    exports->ClientCommand = on_client_command;
    exports->ClientThink = on_client_think;
    exports->RunFrame = on_run_frame;
    exports->ServerCommand = on_server_command;
    return exports;
}

static void report_problem(void) { engine.error("q2sentry: %s", problem); }

static void do_nothing(void) {}

/* Raised from Init, an error leaves the engine able to unload the plugin and try again. */
static game_export_t *failing_table(void) {
    /* Some AQtions refuse this table's version before they call Init, so say it now as well. */
    fprintf(stderr, "q2sentry: %s\n", problem);
    static game_export_t table;
    const unused_t stub = do_nothing; /* r1q2 refuses a table with a gap. It calls none of them. */
    for (size_t at = offsetof(game_export_t, Init); at < offsetof(game_export_t, entities);
         at += sizeof stub)
        memcpy((char *)&table + at, &stub, sizeof stub);
    table.apiversion = GAME_API_CLASSIC;
    table.Init = report_problem;
    return &table;
}

static game_export_t *start_wrapped(game_import_t *imports) {
    imports->configstring = on_configstring;
    imports->AddCommandString = demos_on_mod_command;
    combat_wrap_imports(imports);
    game_export_t *exports = library_start(imports, problem);
    *imports = engine; /* The mod has its copy. */
    return exports;
}

/* This must call nothing of the engine's: q2repro first passes the 2023 re-release's table, and
 * calls again with ours once it has seen the version. */
game_export_t *GetGameAPI(game_import_t *imports) {
    static bool starting, looped;
    if (starting) {
        looped = true;
        fail(problem, "%s loads the plugin again, which would never end", settings.library);
        return failing_table();
    }
    beacon_stop();
    engine = *imports;
    entities = NULL;
    engine_extension = NULL;
    loaded_by_engine = system_is_in_program(__builtin_return_address(0));
    watching = looped = false;
    depth = 0;
    configured = settings_read(problem); /* Without them, the displaced library may still load. */

    starting = true;
    game_export_t *exports = start_wrapped(imports);
    starting = false;
    if (!exports && !configured)
        settings_read(problem); /* That is the first cause. */
    if (!exports || looped)
        return failing_table();
    if (game_can_read(exports->apiversion))
        return hook(exports);

    /* Start it afresh with the engine's own table, and stand aside. */
    if (!(exports = library_start(imports, problem)))
        return failing_table();
    beacon_start(exports->apiversion);
    return exports;
}

const void *GetGameAPIEx(const extended_import_t *imports) {
    engine_extension = imports;
    return library_extension(imports);
}

/* Not in Shutdown: the engine, or a proxy in front, may still read the mod's table after that. */
__attribute__((destructor)) static void on_unload(void) {
    bans_close();
    beacon_stop();
    link_close();
    library_close();
}
