#include "ban_list.h"

#include "mac.h"

enum { BAN, ALLOWED, PASS };
enum { COUNT_AT = BAN_LIST_ID, LAST_END_AT = COUNT_AT + 4, ENTRIES_AT = LAST_END_AT + 8 };
/* Entries are sorted by their key: kind, prefix length and address. */
enum { KEY_SIZE = 18, END_AT = KEY_SIZE, TEXT_AT = END_AT + 8, ENTRY_SIZE = TEXT_AT + 4 };
enum { ADDRESS_BITS = 128, IPV4_PREFIX = 96 };

bool ban_list_is_whole(const ban_list_t *list) {
    mac_key_t key = mac_prepare((uint8_t[WIRE_KEY]){0});
    return list->size > ENTRIES_AT &&
           mac_verify(&key, list->bytes + BAN_LIST_ID, list->size - BAN_LIST_ID, list->bytes);
}

static size_t entry_count(const ban_list_t *list) {
    if (list->size <= ENTRIES_AT || list->bytes[list->size - 1]) /* So every text has an end. */
        return 0;
    size_t count = get_u32(list->bytes + COUNT_AT);
    return count <= (list->size - ENTRIES_AT) / ENTRY_SIZE ? count : 0;
}

static const uint8_t *entry_at(const ban_list_t *list, size_t index) {
    return list->bytes + ENTRIES_AT + index * ENTRY_SIZE;
}

static const char *text_of(const ban_list_t *list, const uint8_t *entry) {
    size_t offset = get_u32(entry + TEXT_AT);
    return offset < list->size ? (const char *)list->bytes + offset : "";
}

typedef struct {
    size_t first, end;
} range_t;

/* The entries of that kind for the address's network of that size. */
static range_t find(const ban_list_t *list, int kind, int prefix, const uint8_t address[16]) {
    uint8_t key[KEY_SIZE] = {(uint8_t)kind, (uint8_t)prefix};
    memcpy(key + 2, address, (size_t)prefix / 8);
    if (prefix % 8)
        key[2 + prefix / 8] = (uint8_t)(address[prefix / 8] & 0xff00 >> prefix % 8);
    size_t count = entry_count(list), low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (memcmp(entry_at(list, middle), key, KEY_SIZE) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < count && !memcmp(entry_at(list, high), key, KEY_SIZE))
        high++;
    return (range_t){low, high};
}

bool ban_list_any_in_force(const ban_list_t *list, uint64_t now) {
    return entry_count(list) && get_u64(list->bytes + LAST_END_AT) > now;
}

const char *ban_list_notice(const ban_list_t *list, const uint8_t address[16], uint64_t now) {
    const char *notice = NULL;
    uint64_t latest_end = now;
    /* An IPv6 network holds no IPv4 address, or a ban on ::/64 would cover them all. */
    bool ipv4 = !memcmp(address, (uint8_t[12]){[10] = 0xff, [11] = 0xff}, 12);
    for (int prefix = ipv4 ? IPV4_PREFIX : 0; prefix <= ADDRESS_BITS; prefix++) {
        range_t allowed = find(list, ALLOWED, prefix, address);
        range_t bans = find(list, BAN, prefix, address);
        if (allowed.first < allowed.end)
            return NULL;
        if (bans.first < bans.end && get_u64(entry_at(list, bans.first) + END_AT) > latest_end) {
            latest_end = get_u64(entry_at(list, bans.first) + END_AT);
            notice = text_of(list, entry_at(list, bans.first));
        }
    }
    return notice;
}

int ban_list_passes(const ban_list_t *list, const uint8_t address[16], const char *name) {
    int passes = 0;
    for (range_t at = find(list, PASS, ADDRESS_BITS, address); at.first < at.end; at.first++)
        passes += !strcmp(text_of(list, entry_at(list, at.first)), name);
    return passes;
}
