/* Everything that depends on the operating system. The other files use only standard C. */
#ifndef Q2SENTRY_SYSTEM_H
#define Q2SENTRY_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#ifdef _WIN32
#define SYSTEM_NAME "Windows"
#define EXPORTED __declspec(dllexport)
#else
#define SYSTEM_NAME "Linux"
#define EXPORTED __attribute__((visibility("default")))
#endif

#ifdef __MINGW32__
#define PRINTF_LIKE(text, first) __attribute__((format(__MINGW_PRINTF_FORMAT, text, first)))
#else
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#endif

enum { PATH_SIZE = 4096 };

/* Why the last call here failed, for those that return false or NULL. */
const char *system_error(void);

/* A clock that never goes back. */
uint64_t system_ms(void);
uint64_t system_unix_seconds(void);
bool system_random(uint64_t *value);
/* Empty where the machine has none. */
void system_host_name(char *name, size_t size);

/* Paths are UTF-8 on Windows. */
/* The plugin's own file, with '/' between folders. Empty where it cannot be told. */
void system_own_path(char path[PATH_SIZE]);
bool system_is_absolute(const char *path);
/* For reading. Programs that the server starts do not inherit it. Sets errno. */
FILE *system_open(const char *path);
/* Writes the draft, which on Linux only this user may read, and moves it over the file. */
bool system_replace(const char *path, const char *draft, const uint8_t *bytes, size_t size);

typedef struct {
    int bits;
    const char *processor;
} architecture_t;

/* False, with errno 0, if the file can be read but is no library of this system. */
bool system_architecture_of(const char *path, architecture_t *found);
bool system_own_architecture(architecture_t *found);

/* Whether that code is the server's own, and not a library's. */
bool system_is_in_program(const void *code);
void *system_library_open(const char *path);
void *system_library_symbol(void *library, const char *name);
void system_library_close(void *library);

bool system_parse_ipv6(const char *text, uint8_t bytes[16]);

/* The one UDP socket. It never blocks, and hears only its peer. */
/* `host` must be an IP address: looking up a name could stall the server. */
bool system_socket_choose_peer(const char *host, const char *port);
bool system_socket_open(void);
bool system_socket_send(const uint8_t *datagram, size_t size);
/* The datagram's size, cut to `room`, or one of these two. */
enum { SOCKET_EMPTY = -1, SOCKET_TRY_AGAIN = -2 };
int system_socket_receive(uint8_t *datagram, size_t room);
void system_socket_close(void);

/* Calls `job` on another thread, at once and then at intervals. There is one such timer. */
bool system_timer_start(void (*job)(void), int interval_ms);
/* Waits for a call that is under way. False if the timer was not running. */
bool system_timer_stop(void);

#endif
