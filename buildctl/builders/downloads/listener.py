"""This module opens the proxy's port inside the sandbox, and hands it to buildctl outside.

A socket stays in the network in which it was made, so buildctl can then answer on the sandbox's own
loopback. This runs before every command, so it imports next to nothing.
"""

import os
import sys
from _socket import SCM_RIGHTS, SOL_SOCKET, socket

PASSWORD = "BUILDCTL_PROXY_PASSWORD"
"""With no sandbox, the machine's other users can reach the port too."""


def hand_over() -> None:
    """Send a listening socket through standard input, and name it as the proxy from now on."""
    password = os.environ.pop(PASSWORD)
    channel = socket(fileno=os.dup(0))
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    listener = socket()
    try:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        descriptor = listener.fileno().to_bytes(4, sys.byteorder)
        channel.sendmsg([b"."], [(SOL_SOCKET, SCM_RIGHTS, descriptor)])
        proxy = f"http://build:{password}@127.0.0.1:{listener.getsockname()[1]}"
        os.environ.update(http_proxy=proxy, https_proxy=proxy, ftp_proxy=proxy)
    except OSError:
        # A machine with no loopback can still build whatever downloads nothing.
        pass
    listener.close()
    channel.close()
