/* Tells the sidecar that the mod's API is one that the plugin cannot read.
 * No call of such a mod can be hooked safely, so this alone runs on a thread of its own. */
#ifndef Q2SENTRY_BEACON_H
#define Q2SENTRY_BEACON_H

void beacon_start(int api);
void beacon_stop(void);

#endif
