#include "teams.h"

#include <ctype.h>

enum { DF_SKIN_TEAMS = 64, DF_MODEL_TEAMS = 128 };

/* These have teams only where a cvar below says so. Any other mod may have its own. */
static const char *const PLAIN_MODS[] = {"baseq2", "xatrix", "rogue", "action"};

static struct {
    bool plain_mod;
    const cvar_t *deathmatch, *dmflags, *teamplay, *ctf;
} rules;

/* Without a default, asking creates none. Yamagi's newer servers answer only when given one. */
static const cvar_t *find(const char *name) {
    return engine.cvar(name, engine.cvar("dedicated", NULL, 0) ? NULL : "0", 0);
}

void teams_level_start(void) {
    const cvar_t *mod = find("gamename");
    rules.plain_mod = false;
    for (size_t i = 0; mod && i < sizeof PLAIN_MODS / sizeof *PLAIN_MODS; i++)
        rules.plain_mod |= !strcmp(mod->string, PLAIN_MODS[i]);
    rules.deathmatch = find("deathmatch");
    rules.dmflags = find("dmflags");
    rules.teamplay = find("teamplay");
    rules.ctf = find("ctf");
}

teams_t teams_now(void) {
    int dmflags = game_cvar_whole(rules.dmflags);
    if (!game_cvar_whole(rules.deathmatch))
        return TEAMS_ONE;
    if (dmflags & DF_MODEL_TEAMS)
        return TEAMS_BY_MODEL;
    bool maybe = dmflags & DF_SKIN_TEAMS || !rules.plain_mod || game_cvar_whole(rules.teamplay) ||
                 game_cvar_whole(rules.ctf);
    return maybe ? TEAMS_BY_SKIN : TEAMS_NONE;
}

uint32_t teams_number(teams_t teams, const player_t *player) {
    if (teams == TEAMS_NONE || teams == TEAMS_ONE)
        return teams == TEAMS_NONE ? player->slot : 0;
    const char *at = players_skin(player), *slash = strchr(at, '/');
    if (teams == TEAMS_BY_SKIN && slash)
        at = slash + 1;
    uint32_t hash = 0;
    for (; *at && *at != '/'; at++)
        hash = hash * 33 + (uint32_t)tolower((unsigned char)*at);
    return hash;
}
