"""Makes a claim when the suspicion of a sign passes its limit."""

from collections.abc import Iterator

from q2sentry.detectors.aim.evidence import parts
from q2sentry.detectors.aim.model_file import parse_aim_model
from q2sentry.detectors.aim.readings import read
from q2sentry.detectors.aim.scoring import is_new, score
from q2sentry.detectors.aim.shooter import RECENT_HITS, Shooter, Suspicion
from q2sentry.detectors.aim.signs import ALL_SIGNS
from q2sentry.detectors.aim.stream import Follower
from q2sentry.detectors.aim.stretches import runs
from q2sentry.detectors.protocol import Claim, Detector, DetectorConfig, Examination, Play
from q2sentry.detectors.state import Objects
from q2sentry.events import HitKind
from q2sentry.evidence.parts import Evidence
from q2sentry.geometry import LONGEST_MS

_HITS_TO_CLEAR = 20
_PRESSES_TO_CLEAR = 10
# The share of hits that must show the trigger up on the victim, and of meetings that may be
# answered at once.
_LEAST_WITHHELD, _MOST_ANSWERED = 0.1, 0.65
_SPAN_TICKS = 4  # Before a hit, in which its aim was taken.
_MOST_OBSCURED = 0.3

_UNSEEN = Shooter()


class AimDetector(Detector):
    """A claim is made once, and stands for the rest of that connection, in doubt or not."""

    name = "aim"
    checks = tuple(dict.fromkeys(sign.check for sign in ALL_SIGNS.values()))

    def __init__(self, config: DetectorConfig) -> None:
        self.model = config.model("aim", parse_aim_model)
        self._shooters = Objects(Shooter)
        self._followers = Objects(Follower, saved=False)

    def observe(self, play: Play) -> list[int]:
        lost = self._lost_ticks(play)
        changed = [*self._follow(play, lost), *self._read_hits(play, lost)]
        return list(dict.fromkeys(changed))

    def _lost_ticks(self, play: Play) -> dict[int, list[int]]:
        """For each who hit somebody, when commands were last missing before this play."""
        rows, known = {each.row for each in play.hits}, self._followers
        ticks = {row: known[row].gathering.lost_tick if row in known else None for row in rows}
        return {row: [] if tick is None else [tick] for row, tick in ticks.items()}

    def _follow(self, play: Play, lost: dict[int, list[int]]) -> Iterator[int]:
        if not len(play.commands):
            return
        for run in runs(play.command_rows, play.command_ticks, play.commands, play.aim):
            if (follower := self._followers.get(run.row)) is None:
                follower = self._followers[run.row] = Follower()
            stretch = run.add_to(follower.gathering)
            if follower.gathering.lost_tick == run.tick and run.row in lost:
                lost[run.row].append(run.tick)
            for name, suspicion in (
                follower.score(self._shooter(run.row), stretch) if stretch else ()
            ):
                if self._weigh(run.row, name, suspicion, run.tick):
                    yield run.row

    def _read_hits(self, play: Play, lost: dict[int, list[int]]) -> Iterator[int]:
        for row, after_tick, hit in play.hits:
            if hit.kind is HitKind.INSTANT:
                missing = any(hit.tick - _SPAN_TICKS <= tick <= after_tick for tick in lost[row])
                self._shooter(row).add_instant(hit, missing)
        fresh = [each for each in play.hits if is_new(self._shooter(each.row), each.hit)]
        if not fresh:
            return
        shooters, hits = [self._shooters[each.row] for each in fresh], [each.hit for each in fresh]
        for number, name, suspicion in score(self.model, shooters, hits, read(hits)):
            if self._weigh(fresh[number].row, name, suspicion, fresh[number].after_tick):
                yield fresh[number].row

    def _weigh(self, row: int, name: str, suspicion: Suspicion, tick: int) -> bool:
        """Takes a telling moment, and says whether it made a claim."""
        if suspicion.level >= suspicion.peak or suspicion.share > self.model.share_of(name):
            suspicion.peak = max(suspicion.peak, suspicion.level)
            suspicion.going_at = suspicion.judged
        if suspicion.claimed_at or suspicion.level < self.model.limit_of(name):
            return False
        suspicion.claimed_at, suspicion.going_at = suspicion.count, suspicion.judged
        sign, shown = ALL_SIGNS[name], (tuple(suspicion.moments), tuple(suspicion.examples))
        claim = Claim(sign.check, suspicion.summary(sign), tick, *shown)
        self._shooters[row].claims.setdefault(sign.check, claim)
        return True

    def claims(self, row: int) -> list[Claim]:
        return list(self._shooters.get(row, _UNSEEN).claims.values())

    def examine(self, row: int) -> Examination:
        shooter = self._shooters.get(row, _UNSEEN)
        aimed, pressed = shooter.aimed, shooter.instant_presses
        if shooter.obscured > _MOST_OBSCURED:
            return Examination(
                "undecided",
                "around many recent hits, input commands were missing, stalled or longer than "
                f"{LONGEST_MS} ms, which can hide an aimbot",
            )
        if not shooter.hits:
            return Examination("not_examined", "no hit was seen with the view around it")
        if 2 * shooter.coarse > aimed:
            return Examination(
                "undecided",
                f"no gross snap or lock in {aimed} instant hits, but 10 samples a second are too "
                "coarse to show a triggerbot, silent aim or a gentle pull",
            )
        if shooter.cut_short > aimed:
            return Examination(
                "undecided",
                f"{shooter.cut_short} hits came with too little of the aim before them, because "
                "the client sends more commands than its server's plugin has room for",
            )
        if aimed < _HITS_TO_CLEAR:
            needed = f"only {aimed} of the {_HITS_TO_CLEAR} separate instant hits needed"
            return Examination("undecided", needed)
        for name, suspicion in shooter.suspicions.items():
            if 2 * suspicion.level >= self.model.limit_of(name):
                return Examination(
                    "undecided",
                    f"too few {ALL_SIGNS[name].unit} to be sure that {ALL_SIGNS[name].what}",
                )
        enough = pressed >= _PRESSES_TO_CLEAR
        if (
            enough and shooter.withheld < _LEAST_WITHHELD
        ) or shooter.answered_share > _MOST_ANSWERED:
            return Examination(
                "undecided",
                f"no snap or lock in {aimed} instant hits, but the trigger is so seldom up while "
                "the crosshair is on the victim that a triggerbot cannot be ruled out",
            )
        seen = [f"no snap, lock or triggerbot in {aimed} instant hits"]
        if not enough:
            seen = [
                f"no snap or lock in {aimed} instant hits; a triggerbot was not looked for, since "
                f"only {pressed} of them show a press of the trigger"
            ]
        if "grid" not in shooter.suspicions:
            seen.append("a gentle pull would not show, since no steps of a mouse were seen")
        return Examination("clear", "; ".join(seen))

    def evidence(self, row: int) -> Evidence:
        return Evidence(list(parts(self.model, self._shooters.get(row, _UNSEEN))))

    def later_evidence(self, row: int) -> Evidence | None:
        """Only while the signs go on, so that honest play afterwards does not replace them."""
        suspicions = self._shooters.get(row, _UNSEEN).suspicions
        going_on = any(
            0 < each.claimed_at < each.count and each.share > self.model.share_of(name)
            for name, each in suspicions.items()
        )
        return self.evidence(row) if going_on else None

    def doubt(self, row: int) -> str | None:
        """It takes more hits like a person's than told against them, so a pause will not do."""
        calm: list[tuple[int, str]] = []
        for name, each in self._shooters.get(row, _UNSEEN).suspicions.items():
            if each.claimed_at:
                calm.append((each.judged - each.going_at, ALL_SIGNS[name].unit))
                if calm[-1][0] < max(each.count, RECENT_HITS) or each.share > self.model.share_of(
                    name
                ):
                    return None
        return (
            "Their last {} {} show it no more than people's do.".format(*min(calm))
            if calm
            else None
        )

    def _shooter(self, row: int) -> Shooter:
        if row not in self._shooters:
            self._shooters[row] = Shooter()
        return self._shooters[row]
