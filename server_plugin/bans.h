/* Keeps the sidecar's list of bans, also on disk, and refuses at connect whom it names. */
#ifndef Q2SENTRY_BANS_H
#define Q2SENTRY_BANS_H

#include "players.h"

/* These two touch the disk, so they belong in Init and Shutdown. */
void bans_open(void);
void bans_close(void);

/* What to tell a client that may not connect, or NULL. Its slot must be empty by now. */
const char *bans_refusal(const char *userinfo);
/* The body of a BAN_LIST record. */
void bans_take_part(const uint8_t *body, size_t size);
/* Once a tick: takes a complete list into use, and says which one it has where that is due. */
void bans_tick(bool heartbeat);

#endif
