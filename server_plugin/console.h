/* What the plugin prints on the server's console. It never prints text that a player chose. */
#ifndef Q2SENTRY_CONSOLE_H
#define Q2SENTRY_CONSOLE_H

/* The answer to `sv q2sentry` while the plugin is watching. */
void console_report(void);

#endif
