/* The conversation with the sidecar during one load: counts ticks, and says what is due in each. */
#ifndef Q2SENTRY_SESSION_H
#define Q2SENTRY_SESSION_H

#include "link.h"

extern const link_listener_t session_listener;

bool session_open(char problem[PROBLEM_SIZE]);
void session_close(void);
void session_level_start(const char *map);
void session_frame_begin(void);
void session_frame_end(void);

#endif
