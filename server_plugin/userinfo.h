/* Reads the "\key\value" string that describes a client. The client wrote most of it. */
#ifndef Q2SENTRY_USERINFO_H
#define Q2SENTRY_USERINFO_H

#include <stdbool.h>

#include "wire.h"

typedef char text_t[WIRE_MAX_TEXT + 1];

void userinfo_name(const char *userinfo, text_t name);
/* The IP address without its port, or "" where the client could have forged it or q2pro made it up.
 * Only the string given to ClientConnect holds one. */
void userinfo_address(const char *userinfo, text_t address);
/* Puts in what q2pro shows of an IPv6 address to a mod that knows only IPv4, so that the mod sees
 * what it would without the plugin. False if that does not fit. */
bool userinfo_disguise_ipv6(char *userinfo);
/* Whether it is so long that the engine may have had no room to add the address. */
bool userinfo_hides_address(const char *userinfo);
/* Replaces it with the text that the engine gives a client whom ClientConnect refuses. */
void userinfo_refuse(char *userinfo, const char *notice);
/* Copies up to the next backslash, as much as fits. */
void userinfo_copy_field(const char *field, text_t text);

#endif
