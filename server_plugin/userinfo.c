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

/* Where the key's first value starts, or "". */
static const char *find(const char *userinfo, const char *key) {
    const char *at = userinfo + (*userinfo == '\\');
    for (const char *value; (value = strchr(at, '\\')); at++) {
        if ((size_t)(value - at) == strlen(key) && !memcmp(at, key, strlen(key)))
            return value + 1;
        if (!(at = strchr(value + 1, '\\')))
            break;
    }
    return "";
}

void userinfo_name(const char *userinfo, text_t name) {
    userinfo_copy_field(find(userinfo, "name"), name);
}

/* The engine appends "\ip\..." after removing at most one such key of the client's, so only the
 * last counts. Not by pairs: a client's key without a value would turn the engine's into one. */
static const char *last_address(const char *userinfo) {
    static const char key[] = "\\ip\\";
    const char *found = "";
    for (const char *at = userinfo; (at = strstr(at, key)); at++)
        found = at + strlen(key);
    return found;
}

bool userinfo_hides_address(const char *userinfo) {
    return !game_has_feature(FEATURE_EXTRA_USERINFO) &&
           strlen(userinfo) >= MAX_USERINFO - ADDRESS_ROOM;
}

static const char *engines_address(const char *userinfo) {
    if (game_has_feature(FEATURE_EXTRA_USERINFO)) /* A second string, by the engine alone. */
        return last_address(userinfo + strlen(userinfo) + 1);
    return userinfo_hides_address(userinfo) ? "" : last_address(userinfo);
}

void userinfo_refuse(char *userinfo, const char *notice) {
    snprintf(userinfo, MAX_USERINFO, "\\rejmsg\\%.*s", WIRE_MAX_NOTICE, notice);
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
    const char *field = last_address(userinfo);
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
