"""This module runs the command that is asked for, and turns errors into messages and statuses."""

import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from buildctl.core import host
from buildctl.core.errors import BuildctlError, explained

GROUPS = {
    "Write a recipe": ("new", "list", "show", "lock"),
    "Build": ("build", "fetch", "explain", "shell"),
    "Run on a device": ("run", "test", "profile"),
    "Check a bundle": ("inspect", "audit", "verify", "diff", "reproduce"),
    "Publish": ("publish", "published", "pull", "withdraw", "keygen", "sign"),
    "Maintain": ("doctor", "gc", "trim"),
}
"""Every command stands here under its purpose, and has a module of its name in `commands`."""

COMMANDS = [name for names in GROUPS.values() for name in names]

_NEED_NO_STORE = ("--help", "--version", "new", "list", "inspect")
_INTERRUPTED = 130


class _GroupedCommands(TyperGroup):
    """This lists the commands by purpose, each with its whole summary."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for purpose, names in GROUPS.items():
            rows = []
            for name in names:
                summary, _, _ = (self.commands[name].help or "").partition("\n\n")
                rows.append((name.ljust(width), summary))
            with formatter.section(purpose):
                formatter.write_dl(rows)


def create_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Return the application, with the command that the arguments name or else with all."""
    app = typer.Typer(
        cls=_GroupedCommands,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_top)
    names = COMMANDS
    # Importing only the command that is asked for keeps a call with nothing to do short.
    if arguments and arguments[0] in COMMANDS:
        names = [arguments[0]]
    for name in names:
        module = importlib.import_module(f"buildctl.cli.commands.{name}")
        app.command(name)(module.command)
    return app


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = sys.argv[1:]
    try:
        _check_system(arguments)
        create_app(arguments)(prog_name="buildctl")
    except (BuildctlError, OSError, MemoryError) as cause:
        # Ctrl-C can make cleaning up fail: `shutil.rmtree` may then close a folder twice.
        if isinstance(cause.__context__, KeyboardInterrupt):
            _end_interrupted()
        error = explained(cause)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.status)
    except KeyboardInterrupt:
        _end_interrupted()
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            _end_interrupted()
        raise
    finally:
        # Python would answer a signal during its own shutdown with a traceback.
        for ending_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending_signal, signal.SIG_DFL)


def _check_system(arguments: Sequence[str]) -> None:
    """Let other Unix systems do what needs no store. On Windows, the commands do not even load."""
    needs_store = bool(arguments) and arguments[0] not in _NEED_NO_STORE
    if needs_store or host.SYSTEM == "Windows":
        host.require_linux()


def _end_interrupted() -> NoReturn:
    print("interrupted", file=sys.stderr, flush=True)
    # Threads may be in the middle of a download. The store is made to survive their sudden end.
    os._exit(_INTERRUPTED)


def _print_version(asked: bool) -> None:
    if asked:
        from buildctl.engine import identity

        print(identity.of_this_buildctl())
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Cross-compile ML runtimes and CMake projects into reproducible bundles.

    Every bundle is checked against the device that it is for.
    """
