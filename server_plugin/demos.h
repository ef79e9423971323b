/* Has q2pro record a demo when the sidecar asks. No other engine is ever told to: Yamagi's
 * `serverrecord` overflows in a busy frame, and takes the server with it. */
#ifndef Q2SENTRY_DEMOS_H
#define Q2SENTRY_DEMOS_H

#include <stdint.h>

void demos_clear(void);
/* The name is made of the two numbers, so no text from the wire reaches the console. */
void demos_request(uint64_t case_id, uint32_t stamp, uint16_t seconds, uint32_t tick);
void demos_level_started(void);
/* Once a tick: answers the requests, and ends the recording when its time is up. */
void demos_tick(uint32_t tick);

#endif
