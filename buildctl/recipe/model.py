"""These classes are the recipe format.

The checks of a file, the JSON Schema and the reference in the docs all come from them.
"""

import re
from typing import Annotated, Literal

from msgspec import Meta

from buildctl.core.documents import Record
from buildctl.recipe.checks import Checks
from buildctl.recipe.device import Device, Test
from buildctl.recipe.fields import RETIRED, Commit, Name, Sha256, Variable, Version, doc
from buildctl.recipe.profile import Profile

Purl = Annotated[str, Meta(pattern=r"^pkg:[a-z][a-z0-9.-]*/[!-~]+$")]


class Contained(Record, frozen=True):
    """This is the long form of a project inside a source."""

    license: Annotated[str, doc("Its SPDX licence expression.")] = ""
    version: Annotated[str, doc("Its version or commit, if that is known.")] = ""
    purl: Annotated[Purl, doc("Its package URL, such as `pkg:github/google/xnnpack`.")] = ""


class Source(Record, frozen=True):
    """A source is a local folder, a download or a git commit that the build reads."""

    path: Annotated[str, doc("A folder, file or archive, relative to the recipe.")] = ""
    url: Annotated[str, doc("An archive or a file to download; needs `sha256`.")] = ""
    mirrors: Annotated[list[str], doc("More addresses of the same file, tried in order.")] = []
    pypi: Annotated[
        str, doc("A project on the package index: `name==version` for its sdist, or with `file`.")
    ] = ""
    file: Annotated[str, doc("The name of one file of the `pypi` project, such as a wheel.")] = ""
    sha256: Annotated[Sha256, doc("The digest of the download.")] = ""
    git: Annotated[str, doc("A repository; needs `tag` or `commit`.")] = ""
    tag: Annotated[str, doc("A tag or branch, which buildctl.lock pins to a commit.")] = ""
    commit: Annotated[Commit, doc("A commit.")] = ""
    submodules: Annotated[
        list[str] | None, doc("The submodules to fetch, each with its own. Default: all.")
    ] = None
    patches: Annotated[
        list[str], doc("Patch files, relative to the recipe, applied as by `patch -p1`.")
    ] = []
    folder: Annotated[
        Name, doc("The name that the source's folder must have. Default: the source's name.")
    ] = ""
    prefetch: Annotated[
        list[str], doc("CMake files in it whose addresses count as listed under `downloads`.")
    ] = []
    replaces: Annotated[
        list[str], doc("Addresses of the project's own downloads that it stands in for.")
    ] = []
    only: Annotated[list[str], doc("Globs of the files to unpack from an archive.")] = []
    include: Annotated[
        list[str], doc("Files of a local folder to take though git ignores them.")
    ] = []
    private: Annotated[
        bool | None,
        doc("With `false`, the bundle carries this source, if it is local, and its patches."),
    ] = None
    terms: Annotated[
        str, doc("Where to read a licence that `--accept-license` must accept before the download.")
    ] = ""
    restricted: Annotated[
        list[str], doc("Globs of its files that may not be passed on; here `*` also matches `/`.")
    ] = []
    license_files: Annotated[
        list[str], doc("Globs of its licence texts. Default: LICENSE, COPYING and the like.")
    ] = []
    version: Annotated[str, doc("Its version, for the SBOM.")] = ""
    license: Annotated[str, doc("Its SPDX licence expression, for the SBOM.")] = ""
    contains: Annotated[
        dict[Name, str | Contained],
        doc("Other projects inside it, with their licences, for the SBOM."),
    ] = {}
    purl: Annotated[Purl, doc("Its package URL, for the SBOM. Default: from its address.")] = ""
    license_of: Annotated[
        list[Name], doc("Its files are only the licence texts of these sources or projects.")
    ] = []


class Option(Record, frozen=True):
    """An option is a value that the user may choose with `-o`."""

    default: Annotated[
        str | None, doc("With none, the option must be given. `true` or `false` makes a switch.")
    ] = None
    values: Annotated[list[str], doc("The values allowed. Default: any.")] = []
    help: Annotated[str, doc("What it does.")] = ""


class Define(Record, frozen=True):
    """This is the long form of a CMake cache variable."""

    value: Annotated[str, doc("The value.")]
    optional: Annotated[
        bool, doc("CMake may leave it unused, as when upstream's versions differ.")
    ] = False


class Stage(Record, frozen=True):
    """A stage configures and builds one CMake project."""

    source: Annotated[str, doc("The folder of CMakeLists.txt. Default: the first source.")] = ""
    build_type: Annotated[str, doc("CMAKE_BUILD_TYPE.")] = "Release"
    defines: Annotated[
        dict[Variable, str | Define], doc("Cache variables. One that CMake ignores is an error.")
    ] = {}
    flags: Annotated[list[str], doc("Flags for the C and C++ compilers.")] = []
    targets: Annotated[list[str], doc("The targets to build. Default: all.")] = []
    install: Annotated[
        bool | None, doc("Run `cmake --install`. Default: if anything needs its result.")
    ] = None
    components: Annotated[list[str], doc("The components to install. Default: all.")] = []
    generator: Annotated[Literal["ninja", "make"], doc("The build tool.")] = "ninja"
    accepts: Annotated[
        list[str], doc("Flags that the compiler and assembler must know, checked first.")
    ] = []
    batch: Annotated[
        list[str], doc("Globs of C sources that may be compiled several at a time.")
    ] = []
    precompile: Annotated[
        bool | None, doc("Precompile the headers that sources begin with. Default: where it pays.")
    ] = None
    batch_folders: Annotated[bool, RETIRED] = True
    seconds: Annotated[dict[str, float], RETIRED] = {}


class CMake(Stage, frozen=True):
    """This is the recipe's one CMake project, or what its several stages share."""

    stages: Annotated[
        dict[Name, Stage], doc("Several projects in order; each finds what earlier ones installed.")
    ] = {}


class Conan(Record, frozen=True):
    """These are the dependencies that conan provides."""

    requires: Annotated[list[str], doc("References, such as `zlib/1.3.1`.")] = []
    options: Annotated[dict[str, str], doc("Options, such as `zlib/*:shared: True`.")] = {}
    conanfile: Annotated[str, doc("The project's own conanfile, relative to the recipe.")] = ""
    index: Annotated[
        str, doc("A folder of conan recipes (a local-recipes-index), searched first.")
    ] = ""
    remotes: Annotated[
        dict[Name, str], doc("Servers by name. Default: your own conan's, or ConanCenter.")
    ] = {}


class Packages(Record, frozen=True):
    """These are the programs and Python packages that the build runs."""

    conda: Annotated[
        list[str], doc("Programs from conda-forge for the build's PATH, such as `bison`.")
    ] = []
    pypi: Annotated[
        list[str], doc("Wheels for the build's Python, each named: dependencies are not added.")
    ] = []

    @property
    def conda_specs(self) -> list[str]:
        """Return the conda packages. Wheels are for one version of Python, so they add one."""
        names_python = any(re.match(r"python\b(?!-)", spec) for spec in self.conda)
        if self.pypi and not names_python:
            return [*self.conda, "python 3.11.*"]
        return list(self.conda)


class Wheel(Record, frozen=True):
    """This makes the build produce a Python wheel."""

    python: Annotated[str, doc("The Python version that the wheel is for.")] = "3.11"
    settings: Annotated[
        dict[str, str], doc("scikit-build-core settings, such as `wheel.py-api`.")
    ] = {}


class Body(Record, frozen=True, kw_only=True):
    """These are the keys of a recipe that a `when` block may have too."""

    sources: Annotated[dict[Name, Source], doc("What is built, by name.")] = {}
    downloads: Annotated[
        list[str], doc("Addresses that the project's own build files may fetch; `*` is any text.")
    ] = []
    needs: Annotated[
        list[str], doc("Recipes built for the platform, which `find_package` then finds.")
    ] = []
    tools: Annotated[
        dict[Name, str], doc("Recipes built for the build machine; their bin/ is on PATH.")
    ] = {}
    packages: Annotated[Packages, doc("Pinned programs for the build.")] = Packages()
    sdks: Annotated[
        dict[Name, str], doc("Vendor SDKs, each with the versions accepted, such as `>=2.37`.")
    ] = {}
    conan: Annotated[Conan | None, doc("C and C++ dependencies from conan.")] = None
    variables: Annotated[dict[Name, str], doc("Text for `$(variables.NAME)`.")] = {}
    environment: Annotated[dict[Variable, str], doc("Environment variables for the build.")] = {}
    compiler: Annotated[
        Literal["gcc", "clang"], doc("The compiler, on a platform that has both.")
    ] = "gcc"
    cmake: Annotated[CMake, doc("How to configure and build.")] = CMake()
    wheel: Annotated[Wheel | None, doc("Build a Python wheel with scikit-build-core.")] = None
    bundle: Annotated[
        dict[str, str], doc("Destination: origin. Default: what `cmake --install` installs.")
    ] = {}
    device: Annotated[Device, doc("What the device is and has.")] = Device()
    checks: Annotated[Checks, doc("What must hold of the bundle.")] = Checks()
    tests: Annotated[dict[Name, Test], doc("What `buildctl test` runs.")] = {}
    profile: Annotated[Profile | None, doc("What `buildctl profile` runs.")] = None
    image: Annotated[str, doc("The base image for `--docker`.")] = ""
    unsupported: Annotated[
        str, doc("Refuse to build, for this reason. For use in a `when` block.")
    ] = ""


class When(Body, frozen=True, kw_only=True):
    """A `when` block adds to the recipe for some platforms or options."""

    match: Annotated[
        dict[str, list[str]], doc("Values of `os`, `arch`, `platform`, `host` or `options.NAME`.")
    ]


class Recipe(Body, frozen=True, kw_only=True):
    """A recipe says how to build one bundle."""

    schema: Annotated[Literal[1], doc("The version of this format.")]
    name: Annotated[Name, doc("The bundle's name.")]
    version: Annotated[Version, doc("The bundle's version.")]
    revision: Annotated[
        int, doc("Raise it to publish the same version again with other bytes.")
    ] = 0
    description: Annotated[str, doc("One line for `buildctl list`.")] = ""
    license: Annotated[str, doc("An SPDX licence expression.")] = ""
    private: Annotated[
        bool, doc("With `false`, the bundle carries every local input and `environment` value.")
    ] = True
    platforms: Annotated[list[Name], doc("The platforms that it builds for. Default: any.")] = []
    options: Annotated[dict[Name, Option], doc("What `-o NAME=VALUE` may set.")] = {}
    when: Annotated[list[When], doc("Additions that apply where `match` holds.")] = []

    @property
    def has_prefetch(self) -> bool:
        """Tell whether any source names CMake files whose addresses may be fetched."""
        return any(source.prefetch for source in self.sources.values())

    @property
    def may_download(self) -> bool:
        """Tell whether the project's own build files may fetch anything."""
        return bool(self.downloads) or self.has_prefetch
