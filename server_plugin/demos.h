/* Has q2pro record a demo when the sidecar asks. No other engine is ever told to: Yamagi's
 * `serverrecord` overflows in a busy frame, and takes the server with it.
 *
 * q2pro has one recorder. It refuses `mvdrecord` while that runs, and `mvdstop` ends a recording
 * whoever began it. So we give way to the mod, stop only what is provably ours, and leave the
 * recorder alone once anybody else is known to use it. */
#ifndef Q2SENTRY_DEMOS_H
#define Q2SENTRY_DEMOS_H

#include <stdint.h>

void demos_clear(void);
/* The name is made of the two numbers, so no text from the wire reaches the console. */
void demos_request(uint64_t case_id, uint32_t stamp, uint16_t seconds, uint32_t tick);
/* The mod's AddCommandString. It forwards the text, and first frees the recorder if that is
 * what the text asks for. */
void demos_on_mod_command(const char *text);
void demos_level_started(void);
/* Once a tick, after the mod's frame: starts and ends the recording, and answers the requests. */
void demos_tick(uint32_t tick);

#endif
