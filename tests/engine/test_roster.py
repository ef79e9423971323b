"""When a new name from one address is taken for the last visitor."""

import pytest

from q2sentry.engine.roster import Arrival, Roster
from q2sentry.engine.servers import Server
from q2sentry.events import Presence


@pytest.mark.parametrize(
    ("played_s", "away_s", "arrival"),
    [
        ([30, 30], 5, Arrival.RENAMED),
        ([30], 5, Arrival.NEW),
        ([30, 2], 5, Arrival.NEW),
        ([30, 30, 200], 5, Arrival.NEW),
        ([30, 30], 130, Arrival.NEW),
    ],
)
def test_only_after_two_brief_visits_in_a_row(played_s, away_s, arrival):
    roster, server, now = Roster(10, lambda player: None), Server("arena", "arena", 0), 0

    def enter(number):
        return roster.enter(server, Presence(number, 0, False, b"203.0.113.1", b"%d" % number), now)

    for number, seconds in enumerate(played_s):
        player, _ = enter(number)
        roster.leave(player, now + seconds, seconds)
        now += seconds + away_s
    player, how = enter(99)
    assert (how, player.visits) == (arrival, 2 if arrival is Arrival.RENAMED else 1)
    assert len(roster.by_connection) == len(roster.by_id)
