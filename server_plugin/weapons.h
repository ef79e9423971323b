/* Names weapons after their models, which is all that an unknown mod shows of them. */
#ifndef Q2SENTRY_WEAPONS_H
#define Q2SENTRY_WEAPONS_H

#include "game.h"

enum { WEAPON_NAME_SIZE = 24 };

/* Model numbers last for one level. */
void weapons_forget_models(void);
void weapons_learn_model(int index, const char *path);
/* `projectile_model` is 0 where there is none. Gives false for the BFG, whose hits are left out. */
bool weapons_name(const player_view_t *shooter, bool mod_bot, int projectile_model,
                  char name[WEAPON_NAME_SIZE]);
/* Whether these are Action's guns, whose damage mostly comes later, by bleeding. */
bool weapons_cause_bleeding(void);

#endif
