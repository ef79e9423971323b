"""Turns the settings into the policy's rules."""

from dataclasses import replace

from q2sentry.base.actions import Action, overlaid
from q2sentry.moderation.policy import Mode, Rules
from q2sentry.settings import KickSettings, Settings

_MODES: dict[bool | str, Mode] = {False: "off", "trial": "trial", True: "on"}


def rules_of(settings: Settings) -> Rules:
    """What a server's own table leaves out is as for all servers."""

    def rules(actions: dict[str, Action], kick: KickSettings) -> Rules:
        limits = (kick.sustained_s, kick.max_per_hour, kick.ban_minutes)
        return Rules(actions, settings.alert_on_server_bots, _MODES[kick.automatic], *limits)

    actions = settings.action_table()
    by_server = {
        name: rules(
            overlaid(actions, own.actions),
            settings.kick.model_copy(update=own.kick.model_dump(exclude_unset=True)),
        )
        for name, own in settings.servers.items()
    }
    return replace(rules(actions, settings.kick), by_server=by_server)
