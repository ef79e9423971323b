#include "mac.h"

enum { BLOCK = 64 };

static const uint32_t INITIAL[8] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                                    0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};

static const uint8_t SCHEDULE[10][16] = {
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    {14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3},
    {11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4},
    {7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8},
    {9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13},
    {2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9},
    {12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11},
    {13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10},
    {6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5},
    {10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0},
};

static inline uint32_t rotate(uint32_t word, int bits) {
    return word >> bits | word << (32 - bits);
}

static inline void mix(uint32_t *v, int a, int b, int c, int d, uint32_t x, uint32_t y) {
    v[a] += v[b] + x;
    v[d] = rotate(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = rotate(v[b] ^ v[c], 12);
    v[a] += v[b] + y;
    v[d] = rotate(v[d] ^ v[a], 8);
    v[c] += v[d];
    v[b] = rotate(v[b] ^ v[c], 7);
}

static void compress(uint32_t state[8], const uint8_t *block, uint32_t bytes_so_far, bool last) {
    uint32_t words[16], v[16];
    for (int i = 0; i < 16; i++)
        words[i] = get_u32(block + 4 * i);
    memcpy(v, state, sizeof INITIAL);
    memcpy(v + 8, INITIAL, sizeof INITIAL);
    v[12] ^= bytes_so_far;
    if (last)
        v[14] = ~v[14];

    for (int round = 0; round < 10; round++) {
        const uint8_t *pick = SCHEDULE[round];
        mix(v, 0, 4, 8, 12, words[pick[0]], words[pick[1]]);
        mix(v, 1, 5, 9, 13, words[pick[2]], words[pick[3]]);
        mix(v, 2, 6, 10, 14, words[pick[4]], words[pick[5]]);
        mix(v, 3, 7, 11, 15, words[pick[6]], words[pick[7]]);
        mix(v, 0, 5, 10, 15, words[pick[8]], words[pick[9]]);
        mix(v, 1, 6, 11, 12, words[pick[10]], words[pick[11]]);
        mix(v, 2, 7, 8, 13, words[pick[12]], words[pick[13]]);
        mix(v, 3, 4, 9, 14, words[pick[14]], words[pick[15]]);
    }
    for (int i = 0; i < 8; i++)
        state[i] ^= v[i] ^ v[i + 8];
}

mac_key_t mac_prepare(const uint8_t key[WIRE_KEY]) {
    mac_key_t prepared;
    memcpy(prepared.state, INITIAL, sizeof INITIAL);
    prepared.state[0] ^= 0x01010000 | WIRE_KEY << 8 | WIRE_MAC;
    uint8_t block[BLOCK] = {0};
    memcpy(block, key, WIRE_KEY);
    compress(prepared.state, block, BLOCK, false);
    return prepared;
}

void mac_sign(const mac_key_t *key, const uint8_t *message, size_t size, uint8_t mac[WIRE_MAC]) {
    mac_key_t hash = *key;
    size_t done = 0;
    for (; size - done > BLOCK; done += BLOCK)
        compress(hash.state, message + done, (uint32_t)(done + 2 * BLOCK), false);
    uint8_t tail[BLOCK] = {0};
    memcpy(tail, message + done, size - done);
    compress(hash.state, tail, (uint32_t)(size + BLOCK), true);
    for (int i = 0; i < WIRE_MAC / 4; i++)
        put_u32(mac + 4 * i, hash.state[i]);
}

bool mac_verify(const mac_key_t *key, const uint8_t *message, size_t size,
                const uint8_t mac[WIRE_MAC]) {
    uint8_t expected[WIRE_MAC], difference = 0;
    mac_sign(key, message, size, expected);
    for (int i = 0; i < WIRE_MAC; i++) /* No early exit: timing must not reveal a prefix. */
        difference |= expected[i] ^ mac[i];
    return difference == 0;
}
