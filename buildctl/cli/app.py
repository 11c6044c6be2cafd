"""The entry point: finds the command, runs it, and turns errors into messages and exit statuses."""

import importlib
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from buildctl.core.errors import BuildctlError, explained


def create_app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_top)
    names = sorted(path.stem for path in (Path(__file__).parent / "commands").glob("[a-z]*.py"))
    # Importing only the command that is asked for keeps a call with nothing to do short.
    for name in arguments[:1] if set(arguments[:1]) & set(names) else names:
        app.command(name)(importlib.import_module(f"buildctl.cli.commands.{name}").command)
    return app


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        create_app(sys.argv[1:])(prog_name="buildctl")
    except (BuildctlError, OSError) as cause:
        # Ctrl-C can make cleaning up fail: `shutil.rmtree` may then close a folder twice.
        if isinstance(cause.__context__, KeyboardInterrupt):
            _end_interrupted()
        error = explained(cause)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.status)
    except (SystemExit, KeyboardInterrupt) as ending:
        if isinstance(ending, SystemExit) and ending.code != 130:
            raise
        _end_interrupted()
    finally:
        # The work is done, and Python would answer a signal during its own shutdown with a traceback.
        for ending_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending_signal, signal.SIG_DFL)


def _end_interrupted() -> NoReturn:
    print("interrupted", file=sys.stderr, flush=True)
    # Threads may be in the middle of a download; the store is made to survive their sudden end.
    os._exit(130)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"buildctl {version('buildctl')}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Cross-compile ML runtimes and CMake projects into reproducible bundles, checked against their device."""
