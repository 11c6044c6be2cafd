"""This is the entry point of the `buildctl` program."""

import atexit
import gc
import os
import sys


def main() -> None:
    """Run the command line."""
    # Collecting garbage during imports is a noticeable part of a call with nothing to do.
    gc.set_threshold(100_000)
    status = 1

    # Registered first, this runs after all other cleaning up. It skips Python's own teardown,
    # during which a native thread of the conda client can abort the process.
    @atexit.register
    def leave() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    from buildctl.cli import app

    try:
        app.main()
        status = 0
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(bool(ending.code))
        raise


if __name__ == "__main__":
    # `python -m` searches the current folder first, where a project may have a `cmake` package.
    if not sys.flags.safe_path:
        del sys.path[0]
    main()
