"""The launcher runs one command of a build, with the object cache's server beside it.

Every command waits for this module, so it imports next to nothing. The server starts while the
command does, and a request that comes before it is ready waits in the pipe.
"""

import _thread
import marshal
import os
import sys
from _signal import SIGPIPE, SIGXFSZ  # type: ignore[import-not-found]

VARIABLE = "BUILDCTL_OBJECT_CACHE"
"""This variable names the folder through which the script and the server talk."""


def main() -> None:
    """Run as `SETTINGS COMMAND...`, where SETTINGS is the file that the workspace has written."""
    with open(sys.argv[1], "rb") as file:
        settings = marshal.load(file)
    exchange = f"{settings['temporary']}/objects-{os.urandom(4).hex()}"
    os.mkdir(exchange)
    os.mkfifo(f"{exchange}/requests")
    # Opened for writing too, the pipe does not end when one writer closes it.
    requests = os.open(f"{exchange}/requests", os.O_RDWR)
    command = sys.argv[2:]
    variables = os.environ | {VARIABLE: exchange}
    child = os.posix_spawnp(command[0], command, variables, setsigdef=[SIGPIPE, SIGXFSZ])
    servers = []

    def serve() -> None:
        try:
            from buildctl.builders.object_cache.server import Server

            servers.append(Server(exchange, settings))
            servers[0].serve(requests)
        except BaseException:
            # Compilers would otherwise wait for ever.
            sys.excepthook(*sys.exc_info())
            os._exit(1)

    _thread.start_new_thread(serve, ())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.unlink(f"{exchange}/requests")
    for server in servers:
        server.close()
    os._exit(status if status >= 0 else 128 - status)
