"""This script starts conan so that a package is always built in a folder of the same name.

conan would add something random to the name. The package could then hold that path, and none of
its objects would ever be found in the cache.
"""

import sys
from types import SimpleNamespace

from conan.cli.cli import main
from conan.internal.cache import cache

if __name__ == "__main__":
    cache.uuid = SimpleNamespace(uuid4=str)
    main(sys.argv[1:])
