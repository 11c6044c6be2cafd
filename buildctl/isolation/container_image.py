"""The image: a base, pinned Python packages, and a copy of this very buildctl. It is named after all three."""

import os
import re
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from buildctl.core import digests, files, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.isolation.container import Engine
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

SWITCH = "BUILDCTL_IMAGE"
PYTHON = "/opt/buildctl-image/bin/python"
_DOCKER = files.BUILT_IN / "docker"
_NAME = re.compile(r"[A-Za-z0-9][\w.:/@-]{0,511}", re.ASCII)
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def default_base() -> str:
    return (
        os.environ.get(SWITCH)
        or (_DOCKER / "Dockerfile").read_text().partition("ARG BASE=")[2].split()[0]
    )


def ensure(context: Context, engine: Engine, base: str) -> str:
    """The name of buildctl's image on this base, which is built if the engine does not have it."""
    if not _NAME.fullmatch(base):
        raise UsageError(
            f"{base!r} is not an image's name",
            place=place_of(base),
            remedy="write it like debian:12",
        )
    content = _content()
    key = digests.of_data(
        [_base_id(context, engine, base), {n: digests.of_file(p) for n, p in content.items()}]
    )
    # Under `localhost`, no engine ever looks for it in a public registry.
    name = f"localhost/buildctl:{version('buildctl').replace('+', '_')}-{key[:16]}"
    with context.store.exclusive("images", key):
        if not engine.image_id(name):
            _require_network(context, name)
            with (
                context.store.scratch() as folder,
                context.reporter.task(f"build the image {name}"),
            ):
                _lay_out(content, folder)
                _build(context, engine, base, folder, name)
    return name


def _base_id(context: Context, engine: Engine, base: str) -> str:
    if found := engine.image_id(base):
        return found
    _require_network(context, base)
    with context.reporter.task(f"pull {base}"):
        if (pulled := engine.ask("pull", base, check=False)).status:
            raise MissingError(
                f"cannot get the image {base}",
                place=place_of(base),
                detail=pulled.stderr.strip()[-2000:],
                remedy=f"check the network and `{engine.program} login`, or name another base image"
                + ("" if place_of(base) else f" in {SWITCH}"),
            )
    return engine.image_id(base)


def _require_network(context: Context, image: str) -> None:
    if context.offline:
        raise MissingError(
            f"the image {image} is not here, and --offline forbids fetching what it takes",
            remedy="run `buildctl build --docker` once where there is a network",
        )


def _content() -> dict[str, Path]:
    """buildctl's files as a checkout has them, however it was installed."""
    tops = {"buildctl": files.PACKAGE} | {
        name: files.BUILT_IN / name for name in ("docker", "recipes", "toolchains")
    }
    found = {
        f"{name}/{path.relative_to(top)}": path
        for name, top in tops.items()
        for path in files.walk(top)
    }
    return {
        name: path
        for name, path in found.items()
        if path.is_file()
        and "__pycache__" not in path.parts
        and not name.startswith("buildctl/data/")
    }


def _lay_out(content: dict[str, Path], folder: Path) -> None:
    for name, path in content.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / name)
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "buildctl"\nversion = "{version("buildctl")}"\n'
    )


def _build(context: Context, engine: Engine, base: str, folder: Path, name: str) -> None:
    options = [
        "--pull=false",
        "--network=host",
        "--force-rm",
        f"--file={folder / 'docker/Dockerfile'}",
    ]
    options += [
        f"--build-arg={each}"
        for each in (f"BASE={base}", *(v for v in _PROXIES if v in os.environ))
    ]

    def build(*words: str) -> None:
        if (built := engine.ask("build", *options, *words, folder, check=False)).status:
            raise BuildctlError(
                f"cannot build buildctl's image on {base}",
                place=place_of(base),
                detail="\n".join(
                    [*built.stdout.splitlines()[-15:], *built.stderr.splitlines()[-15:]]
                ),
                remedy="check that containers reach the base image's package mirror, or choose another base image",
            )

    # Which wheels fit depends on the Python that the base turns out to have.
    build("--target=system", f"--tag={(system := f'{name}-system')}")
    asked = ["python3", "-c", "import sys; print(*sys.version_info[:2], sep='.')"]
    python = process.run(engine.command(system, asked)).stdout.strip()
    shutil.copytree(_wheels(context, python), folder / "wheels")
    build("--build-arg=PIP_NO_INDEX=1", f"--tag={name}")
    engine.ask("rmi", "--no-prune", system, check=False)


def _wheels(context: Context, python: str) -> Path:
    """Downloaded here, where the user's pip settings are."""
    pins = _DOCKER / "requirements.txt"
    tags = [*(f"manylinux_2_{minor}" for minor in range(28, 4, -1)), "manylinux2014"]

    def download(folder: Path) -> None:
        command = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
        ]
        command += [
            f"--python-version={python}",
            *(f"--platform={tag}_{os.uname().machine}" for tag in tags),
        ]
        command += ["--require-hashes", f"--requirement={pins}", f"--dest={folder}"]
        if (downloaded := process.run(command, check=False)).status:
            raise MissingError(
                f"cannot download the image's packages for Python {python}",
                detail=downloaded.stderr.strip()[-2000:],
                remedy="check the network and `pip config list`, then run again",
            )
        (folder / "list").write_text(listing(folder))

    def listing(folder: Path) -> str:
        return digests.of_data({path.name: digests.of_file(path) for path in folder.glob("*.whl")})

    def sound(folder: Path) -> bool:
        return (folder / "list").is_file() and (folder / "list").read_bytes() == listing(
            folder
        ).encode()

    return context.store.ensure(
        "wheels", digests.of_data([digests.of_file(pins), python])[:16], download, sound
    )
