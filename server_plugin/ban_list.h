/* Reads a list of bans in the layout of docs/wire.md. Any bytes are safe. */
#ifndef Q2SENTRY_BAN_LIST_H
#define Q2SENTRY_BAN_LIST_H

#include <stdbool.h>

#include "wire.h"

enum { BAN_LIST_MAX = 2 << 20, BAN_LIST_ID = 16 };

typedef struct {
    size_t size;
    uint8_t bytes[BAN_LIST_MAX];
} ban_list_t;

/* Whether it matches its own checksum. That takes milliseconds, so never in a frame. */
bool ban_list_is_whole(const ban_list_t *list);
bool ban_list_any_in_force(const ban_list_t *list, uint64_t now);
/* What to tell somebody from that address, or NULL if it is not banned or is on the allowlist. */
const char *ban_list_notice(const ban_list_t *list, const uint8_t address[16], uint64_t now);
/* How many players of that name may be connected from that address in spite of a ban. */
int ban_list_passes(const ban_list_t *list, const uint8_t address[16], const char *name);

#endif
