#include "console.h"

#include <inttypes.h>

#include "drops.h"
#include "link.h"
#include "players.h"

#define say(...) engine.cprintf(NULL, PRINT_HIGH, __VA_ARGS__)

enum { LINK_DOWN_AFTER_MS = 5000 };

static void report_player(const player_t *player, bool link_up) {
    static const char *const verdicts[] = {"undecided", "human", "bot"};
    const char *note = player->mod_bot ? "  the server's own" : "";
    const char *findings = player->judged.findings;
    /* An old verdict would make a dead sidecar look healthy. */
    if (link_up && player->judged.known && player->judged.verdict < 3)
        say("%4d  %-9s  %7" PRIu32 " s%s%s%s\n", player->slot, verdicts[player->judged.verdict],
            player->judged.live_seconds, note, *findings ? "  FOUND " : "", findings);
    else
        say("%4d  %-9s  %9s%s\n", player->slot, "unknown", "-", note);
}

void console_report(void) {
    const link_status_t *status = link_status();
    uint64_t quiet_ms = system_ms() - status->answered_ms;
    bool link_up = status->answered_ms && quiet_ms < LINK_DOWN_AFTER_MS;

    say("q2sentry: server \"%s\", sidecar %s\n", settings.name, settings.to);
    if (link_up)
        say("link: up\n");
    else if (status->answered_ms)
        say("link: DOWN, no answer for %" PRIu64 " s\n", quiet_ms / 1000);
    else
        say("link: DOWN, never answered. Is `q2sentry serve` running, with the same key?\n");
    say("datagrams: %" PRIu64 " sent, %" PRIu64 " not sent, %" PRIu64 " refused\n", status->sent,
        drops_total(DROP_UNSENT), drops_total(DROP_REFUSED));
    for (drop_t reason = DROP_REFUSED + 1; reason < DROP_REASONS; reason++)
        if (drops_total(reason))
            say("dropped: %" PRIu64 " %s\n", drops_total(reason), drops_word(reason));

    say("slot  verdict    live play\n");
    for (int slot = 0; slot < players_slot_limit(); slot++)
        if (player_in_slot(slot))
            report_player(player_in_slot(slot), link_up);
}
