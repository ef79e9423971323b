/* Names weapons after their models, which is all that an unknown mod shows of them. */
#ifndef Q2SENTRY_WEAPONS_H
#define Q2SENTRY_WEAPONS_H

#include <stdbool.h>

enum { WEAPON_NAME_SIZE = 24 };

/* Model numbers last for one level. */
void weapons_forget_models(void);
void weapons_learn_model(int index, const char *path);
/* Either model is 0 where there is none. */
void weapons_name(int gun_model, int projectile_model, char name[WEAPON_NAME_SIZE]);
/* For the gun and its projectile alike. */
bool weapons_is_bfg(int model);

#endif
