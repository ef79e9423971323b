/* Who may be on the same side. A mod does not say, so in doubt two players are. */
#ifndef Q2SENTRY_TEAMS_H
#define Q2SENTRY_TEAMS_H

#include "players.h"

typedef enum { TEAMS_NONE, TEAMS_BY_SKIN, TEAMS_BY_MODEL, TEAMS_ONE } teams_t;

/* Call after the mod's Init. */
void teams_level_start(void);
teams_t teams_now(void);
/* Players with different numbers are enemies. */
uint32_t teams_number(teams_t teams, const player_t *player);

#endif
