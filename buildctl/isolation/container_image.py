"""This module builds the image in which containers run.

It consists of a base, pinned Python packages and a copy of this very buildctl, and its name
follows from all three.
"""

import os
import re
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from buildctl.core import certificates, digests, files, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.host import HOST
from buildctl.isolation.container import ContainerEngine
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

SWITCH = "BUILDCTL_IMAGE"
PYTHON = "/opt/buildctl-image/bin/python"
_DOCKER = files.BUILT_IN / "docker"
_MADE_BY_PACKAGING = ("buildctl/data/", "buildctl/commit.txt")
_IMAGE_NAME = re.compile(r"[A-Za-z0-9][\w.:/@-]{0,511}", re.ASCII)
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_PRINT_VERSION = "import sys; print(*sys.version_info[:2], sep='.')"


def default_base() -> str:
    """Return the base image that the user's setting names, or else the Dockerfile's."""
    if os.environ.get(SWITCH):
        return os.environ[SWITCH]
    dockerfile = (_DOCKER / "Dockerfile").read_text()
    return dockerfile.partition("ARG BASE=")[2].split()[0]


def ensure(context: Context, engine: ContainerEngine, base: str) -> str:
    """Return the name of buildctl's image on a base, which is built if the engine lacks it."""
    if not _IMAGE_NAME.fullmatch(base):
        raise UsageError(
            f"{base!r} is not an image's name",
            place=place_of(base),
            remedy="write it like debian:12",
        )
    own_files = _own_files()
    sums = {name: digests.of_file(path) for name, path in own_files.items()}
    key = digests.of_data([_base_id(context, engine, base), sums])
    # Under `localhost`, no engine ever looks for it in a public registry.
    name = f"localhost/buildctl:{version('buildctl').replace('+', '_')}-{key[:16]}"
    with context.store.exclusive("images", key):
        if engine.image_id(name):
            return name
        _require_network(context, name)
        with context.store.scratch() as folder, context.reporter.task(f"build the image {name}"):
            _write_build_context(own_files, folder)
            _build(context, engine, base, folder, name)
    return name


def _base_id(context: Context, engine: ContainerEngine, base: str) -> str:
    """Return the id of a base image, which is pulled if the engine lacks it."""
    present = engine.image_id(base)
    if present:
        return present
    _require_network(context, base)
    with context.reporter.task(f"pull {base}"):
        pulled = engine.run("pull", base)
        if pulled.status:
            remedy = f"check the network and `{engine.program} login`, or name another base image"
            if not place_of(base):
                remedy += f" in {SWITCH}"
            raise MissingError(
                f"cannot get the image {base}",
                place=place_of(base),
                detail=pulled.stderr.strip()[-2000:],
                remedy=remedy,
            )
    return engine.image_id(base)


def _require_network(context: Context, image: str) -> None:
    if context.offline:
        raise MissingError(
            f"the image {image} is not here, and --offline forbids fetching what it takes",
            remedy="run `buildctl build --docker` once where there is a network",
        )


def _own_files() -> dict[str, Path]:
    """Return buildctl's files by the paths that a checkout has, however it was installed."""
    tops = {name: files.BUILT_IN / name for name in ("docker", "recipes", "toolchains")}
    tops["buildctl"] = files.PACKAGE
    found = {}
    for top_name, top in tops.items():
        for path in files.walk(top):
            name = f"{top_name}/{path.relative_to(top)}"
            is_derived = "__pycache__" in path.parts or name.startswith(_MADE_BY_PACKAGING)
            if path.is_file() and not is_derived:
                found[name] = path
    return found


def _write_build_context(own_files: dict[str, Path], folder: Path) -> None:
    for name, path in own_files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / name)
    project = f'[project]\nname = "buildctl"\nversion = "{version("buildctl")}"\n'
    (folder / "pyproject.toml").write_text(project)
    # The image's name does not depend on these, which only let apt reach a company's mirror.
    shutil.copyfile(certificates.bundle(), folder / "docker/certificates.pem")


def _build(context: Context, engine: ContainerEngine, base: str, folder: Path, name: str) -> None:
    options = ["--pull=false", "--network=host", "--force-rm", f"--build-arg=BASE={base}"]
    options.append(f"--file={folder / 'docker/Dockerfile'}")
    options += [f"--build-arg={proxy}" for proxy in _PROXIES if proxy in os.environ]

    def build(*words: str) -> None:
        built = engine.run("build", *options, *words, folder)
        if built.status:
            last_lines = [*built.stdout.splitlines()[-15:], *built.stderr.splitlines()[-15:]]
            raise BuildctlError(
                f"cannot build buildctl's image on {base}",
                place=place_of(base),
                detail="\n".join(last_lines),
                remedy="check that containers reach the base image's package mirror,"
                " or choose another base image",
            )

    # Which wheels fit depends on the Python that the base turns out to have.
    system = f"{name}-system"
    build("--target=system", f"--tag={system}")
    python = process.run(engine.command(system, ["python3", "-c", _PRINT_VERSION])).stdout.strip()
    shutil.copytree(_wheels(context, python), folder / "wheels")
    build("--build-arg=PIP_NO_INDEX=1", f"--tag={name}")
    engine.run("rmi", "--no-prune", system)


def _wheels(context: Context, python: str) -> Path:
    """Return the folder of the image's wheels, downloaded here with the user's pip settings."""
    pins = _DOCKER / "requirements.txt"
    tags = [f"manylinux_2_{minor}" for minor in range(28, 4, -1)]
    tags.append("manylinux2014")

    def download(folder: Path) -> None:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        command += ["--only-binary=:all:", f"--python-version={python}"]
        command += [f"--platform={tag}_{HOST}" for tag in tags]
        command += ["--require-hashes", f"--requirement={pins}", f"--dest={folder}"]
        downloaded = process.run(command, check=False)
        if downloaded.status:
            raise MissingError(
                f"cannot download the image's packages for Python {python}",
                detail=downloaded.stderr.strip()[-2000:],
                remedy="check the network and `pip config list`, then run again",
            )
        (folder / "list").write_bytes(_digest_of_wheels(folder))

    def is_sound(folder: Path) -> bool:
        record = folder / "list"
        return record.is_file() and record.read_bytes() == _digest_of_wheels(folder)

    name = digests.of_data([digests.of_file(pins), python])[:16]
    return context.store.ensure("wheels", name, download, is_sound)


def _digest_of_wheels(folder: Path) -> bytes:
    sums = {path.name: digests.of_file(path) for path in folder.glob("*.whl")}
    return digests.of_data(sums).encode()
