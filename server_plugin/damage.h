/* How much the hits of one frame hurt a player. A mod does not say, so it is read from the HUD. */
#ifndef Q2SENTRY_DAMAGE_H
#define Q2SENTRY_DAMAGE_H

#include "history.h"

/* Ask two ticks after that frame, when any bleeding has shown. */
int damage_in_frame(const history_t *victim, uint32_t frame);

#endif
