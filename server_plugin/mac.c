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

/* A word of each message. Signing is the plugin's largest cost, and the processor does the same to
 * four words about as fast as to two. */
typedef uint32_t lanes_t __attribute__((vector_size(4 * MAC_AT_ONCE)));

#define ROTATE(words, bits) ((words) >> (bits) | (words) << (32 - (bits)))

static inline void mix(lanes_t *v, int a, int b, int c, int d, const lanes_t *x, const lanes_t *y) {
    v[a] += v[b] + *x;
    v[d] = ROTATE(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = ROTATE(v[b] ^ v[c], 12);
    v[a] += v[b] + *y;
    v[d] = ROTATE(v[d] ^ v[a], 8);
    v[c] += v[d];
    v[b] = ROTATE(v[b] ^ v[c], 7);
}

typedef struct {
    const uint8_t *bytes;
    uint32_t so_far; /* Including these, and the key's block. */
    bool last;
} block_t;

static void compress(lanes_t state[8], const block_t blocks[MAC_AT_ONCE]) {
    lanes_t words[16], v[16];
    for (int i = 0; i < 16; i++)
        words[i] = (lanes_t){get_u32(blocks[0].bytes + 4 * i), get_u32(blocks[1].bytes + 4 * i),
                             get_u32(blocks[2].bytes + 4 * i), get_u32(blocks[3].bytes + 4 * i)};
    for (int i = 0; i < 8; i++) {
        v[i] = state[i];
        v[i + 8] = (lanes_t){0} + INITIAL[i];
    }
    v[12] ^= (lanes_t){blocks[0].so_far, blocks[1].so_far, blocks[2].so_far, blocks[3].so_far};
    v[14] ^= -(lanes_t){blocks[0].last, blocks[1].last, blocks[2].last, blocks[3].last};

    for (int round = 0; round < 10; round++) {
        const uint8_t *pick = SCHEDULE[round];
        mix(v, 0, 4, 8, 12, &words[pick[0]], &words[pick[1]]);
        mix(v, 1, 5, 9, 13, &words[pick[2]], &words[pick[3]]);
        mix(v, 2, 6, 10, 14, &words[pick[4]], &words[pick[5]]);
        mix(v, 3, 7, 11, 15, &words[pick[6]], &words[pick[7]]);
        mix(v, 0, 5, 10, 15, &words[pick[8]], &words[pick[9]]);
        mix(v, 1, 6, 11, 12, &words[pick[10]], &words[pick[11]]);
        mix(v, 2, 7, 8, 13, &words[pick[12]], &words[pick[13]]);
        mix(v, 3, 4, 9, 14, &words[pick[14]], &words[pick[15]]);
    }
    for (int i = 0; i < 8; i++)
        state[i] ^= v[i] ^ v[i + 8];
}

static void spread(const uint32_t words[8], lanes_t state[8]) {
    for (int i = 0; i < 8; i++)
        state[i] = (lanes_t){0} + words[i];
}

mac_key_t mac_prepare(const uint8_t key[WIRE_KEY]) {
    lanes_t state[8];
    spread(INITIAL, state);
    state[0] ^= 0x01010000 | WIRE_KEY << 8 | WIRE_MAC;
    uint8_t bytes[BLOCK] = {0};
    memcpy(bytes, key, WIRE_KEY);
    const block_t block = {bytes, BLOCK, false};
    compress(state, (block_t[]){block, block, block, block});
    mac_key_t prepared;
    for (int i = 0; i < 8; i++)
        prepared.state[i] = state[i][0];
    return prepared;
}

void mac_sign(const mac_key_t *key, const mac_job_t *jobs, size_t count) {
    lanes_t state[8];
    spread(key->state, state);
    uint8_t tails[MAC_AT_ONCE][BLOCK] = {{0}};
    for (size_t done = 0, unfinished = count; unfinished; done += BLOCK) {
        block_t blocks[MAC_AT_ONCE];
        for (size_t lane = 0; lane < MAC_AT_ONCE; lane++) {
            size_t size = lane < count ? jobs[lane].size : 0;
            if (size > done + BLOCK) {
                uint32_t so_far = (uint32_t)(done + 2 * BLOCK);
                blocks[lane] = (block_t){jobs[lane].message + done, so_far, false};
            } else { /* A lane with nothing left hashes its tail again, which nobody reads. */
                blocks[lane] = (block_t){tails[lane], (uint32_t)(size + BLOCK), size > done};
                if (blocks[lane].last)
                    memcpy(tails[lane], jobs[lane].message + done, size - done);
            }
        }
        compress(state, blocks);
        for (size_t lane = 0; lane < count; lane++) {
            if (!blocks[lane].last)
                continue;
            for (int i = 0; i < WIRE_MAC / 4; i++)
                put_u32(jobs[lane].mac + 4 * i, state[i][lane]);
            unfinished--;
        }
    }
}

bool mac_verify(const mac_key_t *key, const uint8_t *message, size_t size,
                const uint8_t mac[WIRE_MAC]) {
    uint8_t expected[WIRE_MAC], difference = 0;
    mac_sign(key, &(mac_job_t){message, size, expected}, 1);
    for (int i = 0; i < WIRE_MAC; i++) /* No early exit: timing must not reveal a prefix. */
        difference |= expected[i] ^ mac[i];
    return difference == 0;
}
