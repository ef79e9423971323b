#include "userinfo.h"

#include "game.h"

/* Kept for documentation, so no real client is there. */
#define MADE_UP_NETWORK "198.51.100."

/* More than "\ip\[address%scope]:port" takes. */
enum { ADDRESS_ROOM = 80 };

void userinfo_copy_field(const char *field, text_t text) {
    size_t length = strcspn(field, "\\");
    if (length > WIRE_MAX_TEXT)
        length = WIRE_MAX_TEXT;
    memmove(text, field, length);
    text[length] = 0;
}

/* Where the key's first or last value starts, or "". */
static const char *find(const char *userinfo, const char *key, bool last) {
    const char *found = "", *at = userinfo + (*userinfo == '\\');
    for (const char *value; (value = strchr(at, '\\'));) {
        if ((size_t)(value - at) == strlen(key) && !memcmp(at, key, strlen(key))) {
            found = value + 1;
            if (!last)
                break;
        }
        if (!(at = strchr(value + 1, '\\')))
            break;
        at++;
    }
    return found;
}

void userinfo_name(const char *userinfo, text_t name) {
    userinfo_copy_field(find(userinfo, "name", false), name);
}

/* The engine appends "\ip\..." after removing at most one such key of the client's, and appends
 * nothing when the string is full. So only the last key counts, and only if there was room. */
static const char *engines_address(const char *userinfo) {
    size_t length = strlen(userinfo);
    if (game_has_feature(FEATURE_EXTRA_USERINFO)) /* A second string, by the engine alone. */
        return find(userinfo + length + 1, "ip", true);
    return length < MAX_USERINFO - ADDRESS_ROOM ? find(userinfo, "ip", true) : "";
}

static void strip_port(text_t address) {
    char *port = strrchr(address, ':');
    if (address[0] == '[') {
        address[strcspn(address, "]%")] = 0;
        userinfo_copy_field(address + 1, address);
    } else if (port) {
        *port = 0;
    }
}

void userinfo_address(const char *userinfo, text_t address) {
    userinfo_copy_field(engines_address(userinfo), address);
    strip_port(address);
    static const char mapped[] = "::ffff:"; /* An IPv4 client on an IPv6 socket. */
    if (!strncmp(address, mapped, strlen(mapped)) && strchr(address, '.'))
        userinfo_copy_field(address + strlen(mapped), address);
    if (!strncmp(address, MADE_UP_NETWORK, strlen(MADE_UP_NETWORK)))
        address[0] = 0;
}

bool userinfo_disguise_ipv6(char *userinfo) {
    if (game_has_feature(FEATURE_EXTRA_USERINFO))
        userinfo += strlen(userinfo) + 1;
    const char *field = find(userinfo, "ip", true);
    const char *bracket = memchr(field, ']', strcspn(field, "\\"));
    text_t address;
    userinfo_copy_field(field, address);
    strip_port(address);
    uint8_t bytes[16], last = 0;
    if (!bracket || !system_parse_ipv6(address, bytes))
        return true;
    for (int i = 0; i < 6; i++) /* The engine's rule, on which the mod's own bans rest. */
        last ^= bytes[i];

    char disguised[MAX_USERINFO];
    int length = snprintf(disguised, sizeof disguised, "%.*s" MADE_UP_NETWORK "%u%s",
                          (int)(field - userinfo), userinfo, last, bracket + 1);
    if (length >= MAX_USERINFO)
        return false;
    strcpy(userinfo, disguised);
    return true;
}
