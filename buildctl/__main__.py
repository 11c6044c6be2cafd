"""This is the entry point of the `buildctl` program."""

import atexit
import gc
import sys


def main() -> None:
    """Run the command line."""
    # Collecting garbage during imports and at exit is a seventh of a call with nothing to do.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from buildctl.cli import app

    app.main()


if __name__ == "__main__":
    # `python -m` searches the current folder first, where a project may have a `cmake` package.
    if not sys.flags.safe_path:
        del sys.path[0]
    main()
