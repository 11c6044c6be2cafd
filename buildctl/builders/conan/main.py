"""This script starts conan in a build's world, with two changes that conan has no setting for."""

import os
import re
import sys
from types import SimpleNamespace

# These helpers must be loaded before `build_jobs` is replaced. They give their tool no -j, so
# that it takes its jobs from the shared pool.
import conan.tools.build
import conan.tools.cmake
import conan.tools.gnu
import conan.tools.meson
from conan.cli.cli import main
from conan.internal.cache import cache


def _size_of_pool(conanfile: object) -> int:
    jobs = re.search(r"-j(\d+)", os.environ.get("MAKEFLAGS", ""))
    return int(jobs[1]) if jobs else 1


if __name__ == "__main__":
    # conan would add something random to the name of a package's build folder. The package could
    # then hold that path, and none of its objects would ever be found in the cache.
    cache.uuid = SimpleNamespace(uuid4=str)
    # A recipe that writes its own `make -j` needs a real number.
    conan.tools.build.build_jobs = _size_of_pool
    main(sys.argv[1:])
