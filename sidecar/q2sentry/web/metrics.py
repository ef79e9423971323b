"""GET /metrics. Series are made afresh at each scrape, so none outlives what it describes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from aiohttp import web
from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from q2sentry import __version__
from q2sentry.base.turns import Turn
from q2sentry.engine import Player
from q2sentry.engine.records import verdicts
from q2sentry.service.kicks import RESULTS
from q2sentry.service.sidecar import Sidecar
from q2sentry.sources.feed.envelope import Drop
from q2sentry.sources.feed.wire import PLUGIN_DROP_REASONS, VERDICT_WORDS

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SERIES_AT_ONCE = 1000

Series = Mapping[tuple[str, ...], float]


@dataclass(frozen=True)
class _Family(Collector):
    name: str
    help: str
    series: Series | float
    labels: tuple[str, ...] = ()

    def collect(self) -> Iterable[Metric]:
        kind = CounterMetricFamily if self.name.endswith("_total") else GaugeMetricFamily
        metric = kind(f"q2sentry_{self.name}", self.help, labels=self.labels)
        series = self.series if isinstance(self.series, Mapping) else {(): self.series}
        for labels, value in series.items():
            metric.add_metric(labels, value)
        return [metric]

    def text_in_parts(self) -> Iterator[bytes]:
        series = list(self.series.items()) if isinstance(self.series, Mapping) else []
        if len(series) <= _SERIES_AT_ONCE:
            yield generate_latest(self)
            return
        for start in range(0, len(series), _SERIES_AT_ONCE):
            text = generate_latest(replace(self, series=dict(series[start:][:_SERIES_AT_ONCE])))
            # Only the first part keeps the HELP and TYPE lines.
            yield text.split(b"\n", 2)[2] if start else text


class _Alert(NamedTuple):
    seat: tuple[str, ...]
    kind: str
    detector: str
    topic: str
    case_id: int


class Metrics:
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar
        self._process = ProcessCollector(namespace="q2sentry", registry=None)

    async def scrape(self, _: web.Request) -> web.Response:
        parts, turn = [generate_latest(self._process)], Turn()
        for family in [*self._own(), *self._servers(), *self._players()]:
            for part in family.text_in_parts():
                parts.append(part)
                await turn.end_if_long()
        return web.Response(body=b"".join(parts), headers={"Content-Type": _CONTENT_TYPE})

    def _own(self) -> list[_Family]:
        sidecar = self._sidecar
        engine, receiver, settings = sidecar.engine, sidecar.feed.receiver, sidecar.settings
        info = (__version__, sidecar.models.model.identity, settings.external_url or "")
        return [
            _Family(
                "info",
                "The release, the model in use and the pages' external URL.",
                {info: 1},
                ("version", "model", "external_url"),
            ),
            _Family("datagrams_accepted_total", "Datagrams that were used.", receiver.accepted),
            _Family(
                "datagrams_dropped_total",
                "Datagrams that were not used.",
                {(reason.value,): sidecar.feed.dropped(reason) for reason in Drop},
                ("reason",),
            ),
            _Family(
                "dropped_total",
                "Other things that the sidecar let go.",
                {(what,): count for what, count in sidecar.dropped().items()},
                ("what",),
            ),
            _Family(
                "plugin_dropped_total",
                "What plugins say that they let go.",
                {(reason,): sidecar.feed.plugin_drops[reason] for reason in PLUGIN_DROP_REASONS},
                ("reason",),
            ),
            _Family("queued_datagrams", "Datagrams waiting to be read.", sidecar.backlog.datagrams),
            _Family("samples_total", "Player samples that were used.", engine.used["samples"]),
            _Family(
                "samples_unplaced_total",
                "Samples of players who were not yet known, or past the limit.",
                engine.dropped["samples"],
            ),
            _Family(
                "players_refused_total",
                "Times that a player was announced past the limit on players.",
                engine.dropped["players"],
            ),
            _Family(
                "hit_contexts_evicted_total",
                "Contexts of hits that were forgotten, past the limit on them.",
                {(rater,): count for rater, count in sidecar.evicted_hit_contexts().items()},
                ("rater",),
            ),
            _Family("hits_total", "Hits reported by plugins.", engine.used["hits"]),
            _Family(
                "flags_total",
                "Movement flags and aim findings raised.",
                {(kind,): sidecar.casework.findings_made[kind] for kind in ("movement", "aim")},
                ("kind",),
            ),
            _Family(
                "open_cases",
                "Cases that wait for a decision.",
                sum(case.status == "open" for case in sidecar.casework.book),
            ),
            _Family(
                "kicks_total",
                "Kicks asked for; `kicked` counts only those that a plugin confirmed.",
                {(result,): sidecar.kicker.results[result] for result in RESULTS},
                ("result",),
            ),
            _Family(
                "degraded",
                "1 while this part has a problem, which `q2sentry status` names.",
                {(part,): bool(problem) for part, problem in sidecar.faults().items()},
                ("part",),
            ),
            _Family("internal_errors_total", "Bugs survived.", sidecar.internal_errors),
        ]

    def _servers(self) -> list[_Family]:
        now, wall = self._sidecar.clock.now(), self._sidecar.clock.wall()
        halted, watches = self._sidecar.policy.halted, self._sidecar.watches
        # A replay that has ended is no outage.
        servers = [s for s in self._sidecar.engine.servers if s.up(now) or not s.replay]
        columns: dict[tuple[str, str], list[float]] = {
            ("server_up", "1 while the plugin is heard from."): [s.up(now) for s in servers],
            ("server_observing", "0 if the plugin cannot read the mod."): [
                s.observing for s in servers
            ],
            ("server_last_heard_timestamp_seconds", "When the plugin was last heard from."): [
                round(wall - (now - s.heard_at)) for s in servers
            ],
            ("server_players", "Connected players."): [len(s.players()) for s in servers],
            # With no slot, since this needs no credential and a watch is the moderators' secret.
            ("server_watched_players", "Those with the name or address of a watched player."): [
                sum(watches.of(player) is not None for player in s.players()) for s in servers
            ],
            ("server_datagrams_received_total", "Datagrams that arrived."): [
                s.received for s in servers
            ],
            ("server_datagrams_lost_total", "Datagrams that never arrived."): [
                s.lost for s in servers
            ],
            ("server_automatic_kicking_halted", "1 once automatic kicking has stopped itself."): [
                s.name in halted for s in servers
            ],
        }
        names = [(server.name,) for server in servers]
        return [
            _Family("servers_up", "Servers that are heard from.", sum(s.up(now) for s in servers)),
            _Family(
                "server_blind",
                "Present while a server feeds, but its players are not really seen.",
                {
                    (s.name, cause): 1
                    for s in servers
                    if s.up(now)
                    for cause in self._sidecar.blindness.causes(s)
                },
                ("server", "cause"),
            ),
            *(
                _Family(name, text, dict(zip(names, values, strict=True)), ("server",))
                for (name, text), values in columns.items()
            ),
        ]

    def _players(self) -> list[_Family]:
        engine, alerts = self._sidecar.engine, self._alerts()
        flagged: dict[tuple[str, ...], float] = {
            (server.name, str(slot)): 0 for server in engine.servers for slot in server.slots
        }
        flagged |= {alert.seat: 1 for alert in alerts if alert.kind == "movement"}
        findings = Counter((*alert.seat, alert.detector) for alert in alerts)
        aim_findings = Counter(alert.seat for alert in alerts if alert.kind == "aim")
        # Detectors that share a case alert once, in the name of the first.
        first: dict[tuple[tuple[str, ...], str], _Alert] = {}
        for alert in alerts:
            first.setdefault((alert.seat, alert.topic), alert)
        alert_cases = {(*a.seat, a.kind, a.detector): a.case_id for a in first.values()}
        # Of a player's cases, the one on movement, or else the latest.
        by_rank = sorted(first.values(), key=lambda a: (a.kind == "movement", a.case_id))
        case_ids = {alert.seat: alert.case_id for alert in by_rank if alert.case_id}
        words = Counter(verdicts(engine, [player for player in engine.roster if player.connected]))
        seat = ("server", "slot")
        return [
            _Family(
                "players",
                "Connected players.",
                {(word,): words[word] for word in VERDICT_WORDS},
                ("verdict",),
            ),
            _Family("player_flagged", "1 while this slot's player is flagged.", flagged, seat),
            _Family("player_aim_findings", "Findings other than on movement.", aim_findings, seat),
            _Family("player_findings", "Findings that alert.", findings, (*seat, "detector")),
            # A case is a value and not a label, so that cases add no series.
            _Family("player_case_id", "The case behind a flag or finding.", case_ids, seat),
            _Family(
                "player_alert_case_id",
                "Present for each case that alerts. It is 0 in the moment before the case opens.",
                alert_cases,
                (*seat, "kind", "detector"),
            ),
        ]

    def _alerts(self) -> list[_Alert]:
        """One for each finding that alerts, and for each player back from a confirmed case."""
        casework, alerts = self._sidecar.casework, []
        for player in casework.suspects():
            cases = casework.cases_of(player)
            for finding in casework.alerts(player):
                case_id = case.id if (case := cases.get(finding.topic)) else 0
                about = (finding.subject, finding.detector, finding.topic)
                alerts.append(_Alert(_seat(player), *about, case_id))
        found = {(alert.seat, alert.topic) for alert in alerts}
        for player, case in self._sidecar.comebacks.alerts():
            if (_seat(player), case.topic) not in found:
                alerts.append(_Alert(_seat(player), case.kind, case.detector, case.topic, case.id))
        return alerts


def _seat(player: Player) -> tuple[str, ...]:
    return player.server.name, str(player.slot)
