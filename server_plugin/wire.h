/* The constants and byte order of docs/wire.md. Each put_ returns the end of what it wrote. */
#ifndef Q2SENTRY_WIRE_H
#define Q2SENTRY_WIRE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    WIRE_VERSION = 1,
    WIRE_MAX_DATAGRAM = 1200,
    WIRE_HEADER = 32,
    WIRE_MAC = 16,
    WIRE_KEY = 32,
    WIRE_RECORD_HEADER = 3,
    WIRE_MAX_RECORD = WIRE_MAX_DATAGRAM - WIRE_HEADER - WIRE_MAC - WIRE_RECORD_HEADER,
    WIRE_MAX_TEXT = 63,
    WIRE_MAX_NOTICE = 160,
};

enum { FROM_PLUGIN, FROM_SIDECAR };

enum {
    RECORD_HEARTBEAT = 1,
    RECORD_PLAYER = 2,
    RECORD_LEAVE = 3,
    RECORD_SAMPLES = 4,
    RECORD_GOODBYE = 5,
    RECORD_KICK_RESULT = 6,
    RECORD_DROPS = 7,
    RECORD_BANS_HELD = 8,
    RECORD_DEMO = 9,
    RECORD_COMMANDS = 10,
    RECORD_BODIES = 11,
    RECORD_HIT = 16,
    RECORD_HELLO = 128,
    RECORD_KICK = 129,
    RECORD_VERDICTS = 130,
    RECORD_BAN_LIST = 131,
    RECORD_RECORD_DEMO = 132,
    RECORD_FINDINGS = 133,
};

static inline uint8_t *put_u8(uint8_t *at, uint8_t value) {
    *at = value;
    return at + 1;
}

static inline uint8_t *put_u16(uint8_t *at, uint16_t value) {
    return put_u8(put_u8(at, (uint8_t)value), (uint8_t)(value >> 8));
}

static inline uint8_t *put_u32(uint8_t *at, uint32_t value) {
    return put_u16(put_u16(at, (uint16_t)value), (uint16_t)(value >> 16));
}

static inline uint8_t *put_u64(uint8_t *at, uint64_t value) {
    return put_u32(put_u32(at, (uint32_t)value), (uint32_t)(value >> 32));
}

static inline uint8_t *put_f32(uint8_t *at, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return put_u32(at, bits);
}

/* The room that put_text needs. Longer text is cut. */
static inline size_t text_size(const char *text) {
    size_t length = strlen(text);
    return 1 + (length < WIRE_MAX_TEXT ? length : WIRE_MAX_TEXT);
}

static inline uint8_t *put_text(uint8_t *at, const char *text) {
    size_t length = text_size(text) - 1;
    memcpy(put_u8(at, (uint8_t)length), text, length);
    return at + 1 + length;
}

static inline uint16_t clamp_u16(int64_t value) {
    return value < 0 ? 0 : value > UINT16_MAX ? UINT16_MAX : (uint16_t)value;
}

static inline uint16_t get_u16(const uint8_t *at) { return (uint16_t)(at[0] | at[1] << 8); }

static inline uint32_t get_u32(const uint8_t *at) {
    return get_u16(at) | (uint32_t)get_u16(at + 2) << 16;
}

static inline uint64_t get_u64(const uint8_t *at) {
    return get_u32(at) | (uint64_t)get_u32(at + 4) << 32;
}

#endif
