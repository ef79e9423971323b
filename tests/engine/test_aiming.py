"""The engine sets each command against the others as the client drew them. All are simulated."""

from dataclasses import replace

import numpy as np
import pytest

from q2sentry.engine import Engine, Observer
from q2sentry.events import ATTACK, DISTURBED, Frame, Heartbeat, ReportedHit, State
from q2sentry.sources.recordings.hit_lines import hit_record
from q2sentry.sources.recordings.playback import play
from support.matches import COMMANDS_A_TICK, duel


class Shown(Observer):
    """What detectors see of these tracks, if the engine is flushed after every so many events."""

    def __init__(self, tracks, flush_every=10**9, split_frames=False):
        self.hits, self._aims = [], []
        engine = Engine([], 1, 8)
        engine.observers.append(self)
        events = [Heartbeat(0, 0, 3, 10, 0, True, True, b"arena", b"box")]
        for event in (event for _, some in play(tracks) for event in some):
            if split_frames and isinstance(event, Frame):
                half = len(event.packed) // 2
                events.append(Frame(event.tick, event.packed[:half], continued=True))
                event = Frame(event.tick, event.packed[half:])
            events.append(event)
        for number, event in enumerate(events, 1):
            engine.take(1, "", [event], now=0)
            if number % flush_every == 0:
                engine.flush(now=0)

    def played(self, play):
        self.hits += [seated.hit for seated in play.hits]
        self._aims.append(play.aim)

    @property
    def aim(self):
        return np.concatenate(self._aims)


def walking_past():
    """The first looks along x. The second is 1,000 away, and 10 further left at each tick."""
    looker, walker = duel(3)
    walker.samples["x"], walker.samples["y"] = 1000, 10 * walker.ticks
    looker.commands["yaw"] = looker.commands["pitch"] = 0
    return looker, walker


def ticks_shown(looker, walker, column):
    """Of the commands from tick 10 on: when each came, and when the enemy was at that bearing."""
    later = looker.command_ticks >= 10
    came = (looker.commands["number"][later] + 1) / COMMANDS_A_TICK - 1
    return came, 100 * np.tan(np.radians(Shown([looker, walker]).aim[column][later]))


@pytest.mark.parametrize(
    ("ping_ms", "phase", "lag", "frame"),
    [(10, 0, 0.1, 1), (70, 0, 0.7, 1), (130, 0, 1.3, 1), (32, 192, 0.32, 0.25), (100, 0, 0, 1)],
)
def test_the_enemy_is_where_the_client_had_them_and_drew_them(ping_ms, phase, lag, frame):
    """A ping of exactly one tick is what a server gives that reads packets only in its frames."""
    looker, walker = walking_past()
    looker.samples["ping_ms"], looker.commands["phase"] = ping_ms, phase
    came, drawn = ticks_shown(looker, walker, "drawn_yaw_error")
    assert drawn == pytest.approx(came - lag - frame, abs=0.01)
    _, received = ticks_shown(looker, walker, "yaw_error")
    assert received == pytest.approx(frame * np.floor((came - lag - 1e-6) / frame), abs=0.01)


def test_no_ping_puts_the_enemy_back_further_than_their_places_are_kept():
    looker, walker = walking_past()
    looker.samples["ping_ms"] = 999
    came, received = ticks_shown(looker, walker, "yaw_error")
    assert received == pytest.approx(np.ceil(came - 1e-6) - 6, abs=0.01)


def test_commands_that_come_in_bunches_are_still_drawn_evenly():
    looker, walker = walking_past()
    looker.samples["ping_ms"] = 50
    looker.command_ticks[2 * COMMANDS_A_TICK - 1 : -1 : 2 * COMMANDS_A_TICK] += 1
    looker.samples["claimed_ms"] = 20 * np.bincount(looker.command_ticks)
    _, drawn = ticks_shown(looker, walker, "drawn_yaw_error")
    assert np.diff(drawn) == pytest.approx(0.2, abs=0.05)


def test_the_crosshair_leaves_the_enemy_when_the_client_saw_it_leave():
    looker, walker = walking_past()
    walker.samples["y"] = 10 * (walker.ticks - 10)  # The crosshair leaves the box at 11.6.
    looker.commands["pitch"], looker.samples["ping_ms"] = 190, 50
    aim = Shown([looker, walker]).aim
    came = (looker.commands["number"] + 1) / COMMANDS_A_TICK - 1
    assert [came[aim[name]][-1] for name in ("on_target", "on_drawn")] == pytest.approx([12.4, 13])


@pytest.mark.parametrize("change", ["friend", "dead", "spectator", "unplaced"])
def test_friends_the_dead_and_commands_without_a_place_have_no_enemy(change):
    looker, walker = walking_past()
    if change == "friend":
        looker.samples["team"] = walker.samples["team"] = 7
    elif change == "unplaced":
        looker.commands["flags"] = 0
    else:
        walker.samples["state"] = State.DEAD if change == "dead" else State.NOT_IN_PLAY
    aim = Shown([looker, walker]).aim
    assert not aim["enemy"].any() and np.isnan(aim["yaw_error"]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("x", [np.nan, np.inf, 3e38])
def test_nor_has_anybody_with_a_place_on_no_map(x):
    for table in (0, 1):
        looker, walker = walking_past()
        (looker.commands, walker.samples)[table]["x"] = x
        assert not Shown([looker, walker]).aim["enemy"].any()


def test_of_several_enemies_it_is_the_one_nearest_the_crosshair():
    looker, walker = walking_past()
    post = replace(walker, samples=walker.samples.copy(), connection=3, slot=2)
    post.samples["x"], post.samples["y"] = 100, -15.5
    enemies = Shown([looker, walker, post]).aim["enemy"][::COMMANDS_A_TICK]
    # Seen from the eye, the near one is 13.5° off: 8.8° to the right, and 10.1° down.
    assert enemies.tolist() == [0] + [2] * 24 + [3] * 5


def test_presses_at_nobody_are_counted_up_to_each_shot():
    snapper, runner = duel(8)
    for tick in (5, 6, 25, 65):
        snapper.commands["buttons"][COMMANDS_A_TICK * tick] = ATTACK
    assert [hit.stray_presses for hit in Shown([snapper, runner]).hits] == [2, 3, 3]


def test_lost_commands_end_a_hits_own_and_mark_the_turn_across_them():
    snapper, runner = duel(8)
    first, second, _ = (hit.first_command for _, hit in snapper.hits)
    kept = ~np.isin(snapper.commands["number"], [first - 3, second + 4])
    lossy = replace(
        snapper, commands=snapper.commands[kept], command_ticks=snapper.command_ticks[kept]
    )
    before, after, whole = Shown([lossy, runner]).hits
    assert before.shot == 2 and before.commands["flags"][0] & DISTURBED
    assert len(after.commands) - after.shot == 4 < len(whole.commands) - whole.shot
    assert not (after.commands["flags"] & DISTURBED).any()


@pytest.mark.parametrize("flush_every", [1, 7, 60])
def test_batches_change_nothing_even_where_they_end_inside_a_tick(flush_every):
    def everything(shown):
        return [hit_record(ReportedHit(0, hit)) for hit in shown.hits], shown.aim.tobytes()

    tracks = duel(20)
    tracks[0].commands["phase"] = 128
    assert everything(Shown(tracks, flush_every, split_frames=True)) == everything(Shown(tracks))
