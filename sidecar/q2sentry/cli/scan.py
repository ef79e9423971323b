"""`q2sentry scan`."""

import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from q2sentry.base.errors import Q2SentryError, attempting
from q2sentry.base.files import replacing
from q2sentry.base.text import printable
from q2sentry.cli.options import AimModelOption

if TYPE_CHECKING:
    from q2sentry.scan.judging import Judged


def scan(
    paths: Annotated[
        list[Path],
        # An unreadable path gets a line like any other bad file, and the rest are still judged.
        typer.Argument(metavar="PATH...", help="Demos, tracks, zips or folders.", readable=False),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON record a line.")] = False,
    model: Annotated[
        str, typer.Option(metavar="F", help="A model file, or a shipped one: default or paper.")
    ] = "default",
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each player's track there.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the evidence as one HTML file.")
    ] = None,
    maps: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to find .bsp and .pak files, for line of sight."),
    ] = None,
    aim_model: AimModelOption = None,
) -> None:
    """Judge recordings offline. Exits 1 if any file could not be read."""
    from q2sentry.base.terminal import progress
    from q2sentry.scan import display
    from q2sentry.scan.export import Export
    from q2sentry.scan.judging import Models, Request, by_visitor, judge_files
    from q2sentry.sources.maps import MapFolder
    from q2sentry.sources.recordings.errors import RecordingError
    from q2sentry.sources.recordings.folders import find_recordings

    found = find_recordings(paths)
    map_folder = MapFolder(maps) if maps else None
    for warning in map_folder.warnings if map_folder else ():
        print(f"q2sentry: warning: {warning}", file=sys.stderr)
    if report:
        _prepare_report(report)
    recordings, unread = [], 0
    with ExitStack() as stack:
        exported = stack.enter_context(Export(export, found.files)) if export else None
        draft_folder = exported.draft_folder if exported else None
        request = Request(Models(model, aim_model), bool(report), draft_folder, map_folder)
        groups = by_visitor(found.files)
        # Records that stream to the same terminal show the progress by themselves.
        bar = not (as_json and sys.stdout.isatty())
        advance = stack.enter_context(progress("Scanning", len(groups), in_logs=False, bar=bar))
        for outcomes in stack.enter_context(closing(judge_files(groups, request))):
            for outcome in outcomes:
                if isinstance(outcome, RecordingError):
                    print(f"q2sentry: {outcome}", file=sys.stderr)
                    unread += 1
                    continue
                recordings.append(outcome)
                _announce(outcome, as_json)
                if exported:
                    exported.keep(outcome.drafts)
            advance()

    if not as_json:
        display.print_players(recordings)
    notes = sys.stderr if as_json else sys.stdout
    which = [printable(_which_models(model, aim_model))] if recordings else []
    print(display.summary(recordings, unread, found.passed_over), *which, file=notes)
    if exported:
        tracks = display.counted(exported.written, "track")
        print(printable(f"Wrote {tracks} to {export}."), file=notes)
    if report and not recordings:
        print(printable(f"Nothing was judged, so {report} was not written."), file=notes)
    elif report:
        _write_report(report, recordings, unread)
        print(printable(f"Wrote the evidence to {report}."), file=notes)
    if unread:
        raise typer.Exit(1)


def _which_models(source: str, aim_file: Path | None) -> str:
    """`scan` takes the shipped models even where `serve` takes the admin's, so it says which."""
    from q2sentry.base.state_dir import StateDir
    from q2sentry.service.models import model_source
    from q2sentry.settings import load_settings
    from q2sentry.store.models import SHIPPED, load_aim_model, load_model, own_file

    said = (
        f"Judged with {'the shipped model' if source in SHIPPED else source} "
        f"({load_model(source).identity}), and aim with {aim_file or 'the shipped one'} "
        f"({load_aim_model(aim_file).identity})."
    )
    flags = []
    with suppress(Q2SentryError, OSError):  # A scan needs no settings, so bad ones do not stop it.
        settings = load_settings()
        if source == "default" and (own := model_source(settings)) not in (None, source):
            flags.append(f"--model {own}")
        if not aim_file and (own := own_file(StateDir(settings.state_dir), "aim")).exists():
            flags.append(f"--aim-model {own}")
    if flags:
        return f"{said} `serve` uses another: to judge with that, add {' '.join(flags)}"
    return f"{said} For one that you trained, add --model FILE." if source == "default" else said


def _announce(judged: "Judged", as_json: bool) -> None:
    for warning in judged.warnings:
        print(f"q2sentry: warning: {warning}", file=sys.stderr)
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


def _write_report(report: Path, recordings: Sequence["Judged"], unread: int) -> None:
    from q2sentry.web.report import render_report

    page = render_report([shown for judged in recordings for shown in judged.exhibits], unread)
    with attempting(f"write {report}"), replacing(report) as file:
        file.write(page.encode())
