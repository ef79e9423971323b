"""`q2sentry scan`."""

import json
import sys
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.text import printable
from q2sentry.cli.offline_options import AimModelOption, MapsOption, search_maps
from q2sentry.cli.options import ConfigOption, StateDirOption

if TYPE_CHECKING:
    from q2sentry.scan.judging import Judged
    from q2sentry.scan.pile import Pile


def scan(
    paths: Annotated[
        list[Path],
        # An unreadable path gets a line like any other bad file, and the rest are still judged.
        typer.Argument(metavar="PATH...", help="Demos, tracks, zips or folders.", readable=False),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON record a line.")] = False,
    model: Annotated[
        str | None,
        typer.Option(metavar="F", help="A model file, default or paper. Without it, serve's."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each player's track there.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the evidence as one HTML file.")
    ] = None,
    maps: MapsOption = None,
    aim_model: AimModelOption = None,
    state_dir: StateDirOption = None,
    config: ConfigOption = None,
) -> None:
    """Judge recordings offline, with the models that `serve` uses.

    Exits 1 if any file could not be read, or a detector failed.
    """
    from q2sentry.base.terminal import meter
    from q2sentry.scan import display
    from q2sentry.scan.export import Export
    from q2sentry.scan.judging import Scanner, in_sequences
    from q2sentry.scan.pile import Pile, counted
    from q2sentry.scan.workers import in_parallel
    from q2sentry.settings import load_settings
    from q2sentry.sources.recordings.errors import RecordingError
    from q2sentry.sources.recordings.folders import find_recordings
    from q2sentry.store.models import choose_models

    models = choose_models(load_settings(config, state_dir=state_dir), model, aim_model)
    found, map_search = find_recordings(paths), search_maps(maps)
    if report:
        _prepare_report(report)
    recordings, unread = [], []
    with ExitStack() as stack:
        exported = stack.enter_context(Export(export, found.files)) if export else None
        draft_folder = exported.draft_folder if exported else None
        scanner = Scanner(models, map_search, bool(report), draft_folder)
        # A bar would garble records that stream to the same terminal.
        bar = not (as_json and sys.stdout.isatty())
        show = stack.enter_context(meter("Scanning", in_logs=not as_json, bar=bar))
        results = in_parallel(scanner.judge_files, in_sequences(found.files), show)
        for result in chain.from_iterable(stack.enter_context(closing(results))):
            if isinstance(result, RecordingError):
                print(f"q2sentry: {result}", file=sys.stderr)
                unread.append(str(result))
                continue
            recordings.append(result)
            _announce(result, as_json, maps_given=maps is not None)
            if exported:
                exported.keep(result.drafts)

    pile = Pile(found, recordings, unread)
    try:
        if report and recordings:  # First, since a reader such as `head` may close the pipe.
            _write_report(report, pile)
    finally:
        if not as_json:
            display.print_pile(pile)
    notes = sys.stderr if as_json else sys.stdout
    which = [printable(f"Judged with {models.describe()}.")] if recordings else []
    print(display.summary(pile), *which, file=notes)
    if exported:
        tracks = counted(exported.written, "track")
        print(printable(f"Wrote {tracks} to {export}."), file=notes)
    if report and not recordings:
        print(printable(f"Nothing was judged, so {report} was not written."), file=notes)
    elif report:
        print(printable(f"Wrote the evidence to {report}."), file=notes)
    if unread or any(judged.problem for judged in recordings):
        raise typer.Exit(1)


def _announce(judged: "Judged", as_json: bool, *, maps_given: bool) -> None:
    from q2sentry.base.terminal import warn
    from q2sentry.scan.labels import names_a_path

    for warning in judged.warnings:
        warn(warning)
    for cause in judged.missing_maps.values():
        if maps_given or names_a_path(cause):  # The table gives the others.
            warn(f"{judged.name}: sight was not examined: {cause}")
    if judged.problem:
        print(printable(f"q2sentry: {judged.name}: {judged.problem}"), file=sys.stderr)
    if as_json:
        for record in judged.records:
            print(json.dumps(record), flush=True)


def _prepare_report(report: Path) -> None:
    """Fails before the scan rather than after it."""
    from q2sentry.sources.recordings.folders import may_be_recording

    if report.is_dir():
        raise Q2SentryError(f"cannot write the report to {report}: it is a folder")
    # `--report *.dm2` puts a demo's name here.
    if report.exists() and may_be_recording(report):
        raise Q2SentryError(f"{report} is a recording. --report takes the HTML file to write.")
    with attempting(f"create {report.parent}"):
        report.parent.mkdir(parents=True, exist_ok=True)


def _write_report(report: Path, pile: "Pile") -> None:
    from q2sentry.web.scan_report import render_report

    page = render_report(pile)
    with attempting(f"write {report}"), replacing(report) as file:
        file.write(page.encode())
