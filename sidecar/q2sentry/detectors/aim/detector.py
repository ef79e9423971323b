"""Makes a claim when the suspicion of a sign passes its limit."""

from q2sentry.detectors.aim.evidence import parts
from q2sentry.detectors.aim.model_file import parse_aim_model
from q2sentry.detectors.aim.readings import read
from q2sentry.detectors.aim.scoring import is_new, score
from q2sentry.detectors.aim.shooter import RECENT_HITS, Shooter
from q2sentry.detectors.aim.signs import SIGNS
from q2sentry.detectors.protocol import Claim, Detector, Examination, Play, Supplies
from q2sentry.detectors.state import Objects
from q2sentry.evidence.parts import Evidence

_HITS_TO_CLEAR = 20
_PRESSES_TO_CLEAR = 10
# The share of hits that must show the trigger up on the victim, and of meetings that may be
# answered at once.
_LEAST_WITHHELD, _MOST_ANSWERED = 0.1, 0.65

_UNSEEN = Shooter()


class AimDetector(Detector):
    """A claim is made once, and stands for the rest of that connection, in doubt or not."""

    name = "aim"
    checks = tuple(dict.fromkeys(sign.check for sign in SIGNS.values()))

    def __init__(self, supplies: Supplies) -> None:
        self.model = supplies.model("aim", parse_aim_model)
        self._shooters = Objects(Shooter)

    def observe(self, play: Play) -> list[int]:
        fresh = [each for each in play.hits if is_new(self._shooter(each.row), each.hit)]
        if not fresh:
            return []
        shooters, hits = [self._shooters[each.row] for each in fresh], [each.hit for each in fresh]
        changed = {}
        for number, name, suspicion in score(self.model, shooters, hits, read(hits)):
            sign, (row, after_tick, _) = SIGNS[name], fresh[number]
            if suspicion.level >= suspicion.peak or suspicion.share > self.model.shares[name]:
                suspicion.peak = max(suspicion.peak, suspicion.level)
                suspicion.going_at = suspicion.judged
            if suspicion.claimed_at or suspicion.level < self._limit(name):
                continue
            suspicion.claimed_at, suspicion.going_at = suspicion.count, suspicion.judged
            moments, examples = tuple(suspicion.moments), tuple(suspicion.examples)
            claim = Claim(sign.check, suspicion.summary(sign), after_tick, moments, examples)
            shooters[number].claims.setdefault(sign.check, claim)
            changed[row] = True
        return list(changed)

    def claims(self, row: int) -> list[Claim]:
        return list(self._shooters.get(row, _UNSEEN).claims.values())

    def examine(self, row: int) -> Examination:
        shooter = self._shooters.get(row, _UNSEEN)
        aimed, pressed = shooter.aimed, shooter.instant_presses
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
            if 2 * suspicion.level >= self._limit(name):
                return Examination("undecided", f"too few hits to be sure that {SIGNS[name].what}")
        enough = pressed >= _PRESSES_TO_CLEAR
        if (
            enough and shooter.withheld < _LEAST_WITHHELD
        ) or shooter.answered_share > _MOST_ANSWERED:
            return Examination(
                "undecided",
                f"no snap or lock in {aimed} instant hits, but the trigger is so seldom up while "
                "the crosshair is on the victim that a triggerbot cannot be ruled out",
            )
        if not enough:
            return Examination(
                "clear",
                f"no snap or lock in {aimed} instant hits; a triggerbot was not looked for, since "
                f"only {pressed} of them show a press of the trigger",
            )
        return Examination("clear", f"no snap, lock or triggerbot in {aimed} instant hits")

    def evidence(self, row: int) -> Evidence:
        return Evidence(list(parts(self.model, self._shooters.get(row, _UNSEEN))))

    def later_evidence(self, row: int) -> Evidence | None:
        """Only while the signs go on, so that honest play afterwards does not replace them."""
        suspicions = self._shooters.get(row, _UNSEEN).suspicions
        going_on = any(
            0 < each.claimed_at < each.count and each.share > self.model.shares[name]
            for name, each in suspicions.items()
        )
        return self.evidence(row) if going_on else None

    def doubt(self, row: int) -> str | None:
        """It takes more hits like a person's than told against them, so a pause will not do."""
        calm = []
        for name, each in self._shooters.get(row, _UNSEEN).suspicions.items():
            if each.claimed_at:
                calm.append(each.judged - each.going_at)
                if calm[-1] < max(each.count, RECENT_HITS) or each.share > self.model.shares[name]:
                    return None
        return f"Their last {min(calm)} hits show it no more than people's do." if calm else None

    def _shooter(self, row: int) -> Shooter:
        if row not in self._shooters:
            self._shooters[row] = Shooter()
        return self._shooters[row]

    def _limit(self, name: str) -> float:
        return SIGNS[name].limit or self.model.limits[name]
