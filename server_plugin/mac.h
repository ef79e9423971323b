/* Keyed BLAKE2s with a 16-byte digest (RFC 7693). */
#ifndef Q2SENTRY_MAC_H
#define Q2SENTRY_MAC_H

#include <stdbool.h>

#include "wire.h"

/* The hash state after the key's block, which every message would otherwise repeat. */
typedef struct {
    uint32_t state[8];
} mac_key_t;

enum { MAC_AT_ONCE = 4 };

typedef struct {
    const uint8_t *message;
    size_t size; /* Not 0. */
    uint8_t *mac;
} mac_job_t;

mac_key_t mac_prepare(const uint8_t key[WIRE_KEY]);
/* Up to MAC_AT_ONCE, in the time of the longest. */
void mac_sign(const mac_key_t *key, const mac_job_t *jobs, size_t count);
bool mac_verify(const mac_key_t *key, const uint8_t *message, size_t size,
                const uint8_t mac[WIRE_MAC]);

#endif
