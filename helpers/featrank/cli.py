"""The `featrank` command."""

import atexit
import gc
import glob
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from featrank.errors import InputError, StageError
from featrank.facts import Fact, fact
from featrank.params.files import parse_yaml, resolve
from featrank.params.workspace import create_workspace, workspace_of
from featrank.runner.batch import run_batch, tell_of_old_notebooks
from featrank.runner.jobs import Job
from featrank.runner.kernel import OBJECTS_PER_COLLECTION
from featrank.version import __version__

if TYPE_CHECKING:
    from featrank.wording import Language

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where the runs' folders go. [default: reports]")]
Force = Annotated[bool, typer.Option("--force", help="Run every stage, even if nothing has changed.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"featrank {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which features matter, and how sure can one be?

    Exit status: 0 done, 2 the input or the parameters are wrong, 1 a stage failed.
    """
    # A scheduler's way of stopping a job gets the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Where JupyterLab has installed it, jsonschema spends a second on grammars for links, which no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # for Chinese names in a log that is not UTF-8


def _said(said: Fact, language: "Language" = "en") -> str:
    from featrank.wording import wording  # `--help` never needs the catalogue

    return wording(language)(said)


def _complain(cause: Fact, language: "Language" = "en") -> None:
    typer.echo(f"featrank: {_said(cause, language)}", err=True)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, StageError) as error:
        _complain(error.fact)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    except KeyboardInterrupt:
        _complain(fact("runner.interrupted"))
        raise typer.Exit(130) from None


@app.command()
def run(
    sources: Annotated[list[str], typer.Argument(metavar="PARAMS.yaml... | TABLE", help="Params files or tables.")],
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column to explain. [default: label]")
    ] = None,
    out: Out = None,
    methods: Annotated[str | None, typer.Option(metavar="A,B", help="The stages to run. [default: all]")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any key; VALUE is YAML. Repeatable.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs at a time. They share the cores.")] = 1,
    force: Force = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the runs to this Dask scheduler.")
    ] = None,
) -> None:
    """Write one report for each params file or table."""
    with _plain_errors():
        flags = {"target": target, "out": out, "methods": methods}
        overrides = dict(map(_setting, settings or [])) | {
            key: value for key, value in flags.items() if value is not None
        }
        requests = [_request(source, overrides, force, named=len(sources) > 1) for source in _unglobbed(sources)]
        _finish(requests, jobs, scheduler)


def _unglobbed(sources: list[str]) -> list[str]:
    """Expand patterns that the shell left, as Windows' does."""
    return [path for source in sources for path in ("*" in source and sorted(glob.glob(source))) or [source]]  # noqa: PTH207


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(fact("params.bad_setting", text=text))
    # A lone mark is meant as itself, though YAML would refuse it.
    return key.strip(), value if value in (",", "|", "\t", "?", "-") else parse_yaml(
        value, fact("params.value_of_setting", key=key)
    )


def _request(source: str, overrides: dict[str, Any], force: bool, named: bool) -> Job:
    is_params = source.lower().endswith((".yaml", ".yml"))
    try:
        params = resolve({"params" if is_params else "data": source} | overrides, Path.cwd())
        if params.data is None:
            raise InputError(fact("params.no_table"))
    except InputError as error:
        raise InputError(fact("params.in_source", source=source, cause=error.fact) if named else error.fact) from None
    return Job(params, workspace_of(Path(source).parent if is_params else Path.cwd()), force)


def _finish(requests: list[Job], parallel: int = 1, scheduler: str | None = None) -> None:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # or leaving would take a second, to collect the libraries' objects
    outcomes = run_batch(requests, parallel, scheduler)
    several, language = len(outcomes) > 1, requests[-1].params.language
    for cause in (cause for outcome in outcomes for cause in outcome.causes(named=several)):
        _complain(cause, language)
    if several:
        finished = sum(outcome.ok for outcome in outcomes)
        typer.echo(_said(fact("runner.finished", finished=finished, runs=len(outcomes)), language))
    folders = {outcome.folder.parent if several else outcome.folder for outcome in outcomes if not outcome.refusal}
    for index in (folder / "index.html" for folder in sorted(folders) if (folder / "index.html").is_file()):
        typer.echo(_said(fact("runner.report", page=str(index)), language))
    if not all(outcome.ok for outcome in outcomes):
        raise typer.Exit(1 if any(outcome.failed for outcome in outcomes) else 2)


@app.command()
def demo(out: Out = None, force: Force = False) -> None:
    """Run the whole suite on a generated table whose truth is known."""
    with _plain_errors():
        _finish([_request("demo", {"out": out}, force, named=False)])


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    update: Annotated[
        bool, typer.Option("--update", help="Replace older notebooks, and keep each beside the new one.")
    ] = False,
) -> None:
    """Make a workspace with notebooks/, params/ and reports/."""
    with _plain_errors():
        kept, aside = create_workspace(folder, update=update)
    if aside:
        typer.echo(_said(fact("runner.updated", count=len(aside), example=aside[0].relative_to(folder).as_posix())))
    tell_of_old_notebooks({folder}, "en")
    typer.echo(_said(fact("runner.workspace", folder=str(folder.absolute()), kept=len(kept))))


@app.command()
def compare(
    before: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The earlier run, or a folder in its history/.")],
    after: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="The later run.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")] = Path("compare.html"),
) -> None:
    """Say what changed between two runs."""
    from featrank.runner.comparing import write_comparison

    with _plain_errors():
        write_comparison(before, after, out)
    typer.echo(_said(fact("runner.report", page=str(out.absolute()))))
