"""`build --docker` under a real dockerd and a real Podman."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from unittest import mock

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from buildctl.bundle import archive, provenance
from buildctl.core import digests
from buildctl.inputs import conda
from buildctl.isolation import container, container_image
from tests import manual, support
from tests.builders import conan_support
from tests.builders.conan_support import package, program
from tests.builders.test_conan_remotes import Team
from tests.isolation import engines
from tests.isolation.engines import USER

# One worker of xdist runs them all, so that each engine is started, and each image built, once.
pytestmark = pytest.mark.xdist_group("containers")
ARM = ("--arch", "aarch64")
CONAN = package("answer", 42) | program("answer", "{requires: [answer/1.0], index: ../index}")
# It may read anything, since the interpreter and pytest's folders may be root's alone, but write only its own.
AS_USER = (
    *("setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
)

ACME = "RUN mkdir /opt/acme && echo in the image | tee /opt/acme/note /usr/include/acme.h\nENV ACME_ROOT=/opt/acme"


@pytest.fixture(scope="module")
def docker():
    with engines.docker() as engine:
        yield engine


@pytest.fixture(scope="module")
def podman():
    with engines.podman() as engine:
        yield engine


@pytest.fixture
def store(store):
    (support.SHARED_STORE / "wheels").mkdir(exist_ok=True)
    (store / "wheels").symlink_to(support.SHARED_STORE / "wheels")
    return store


@pytest.fixture
def image(docker, context):
    """Docker's image, with the compilers in the store."""
    support.toolchain()
    conda.environment(context, conda.TOOLS, "tools")
    with mock.patch.dict(os.environ, docker.env):
        return container_image.ensure(context, container.find(), engines.BASE)


def isolation(bundle):
    statement = json.loads(provenance.path_of(bundle["path"]).read_bytes())
    return statement["predicate"]["buildDefinition"]["internalParameters"]["isolation"]


def hello(cmake="", recipe=""):
    """A bundle of one file, for which nothing is compiled."""
    return {
        "recipe.yaml": f"schema: 1\nname: hello\nversion: 1\nsources: {{hello: {{path: src}}}}\n{recipe}",
        "src/CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(hello NONE)\n"
        f"file(WRITE ${{CMAKE_BINARY_DIR}}/out hello)\n{cmake}\ninstall(FILES ${{CMAKE_BINARY_DIR}}/out TYPE DATA)",
    }


def output_of(bundle, folder):
    archive.unpack(bundle["path"], folder)
    return (folder / "share/out").read_text()


def owners(*folders):
    return {path.lstat().st_uid for folder in folders for path in folder.rglob("*")}


def for_the_user(folder, *also):
    """A store that an ordinary user can write, with the shared compilers."""
    folder.mkdir()
    (folder / "locks").touch()
    (folder / "conda").symlink_to(support.SHARED_STORE / "conda")
    subprocess.run(["chown", "-hR", f"{USER}:{USER}", folder, *also], check=True)
    return folder


def test_plain_sandboxed_docker_and_podman_give_the_same_bytes(docker, podman, project, tmp_path):
    support.write(project, CONAN)
    (support.SHARED_STORE / "wheels").mkdir(exist_ok=True)
    ways = {
        "none": {"BUILDCTL_SANDBOX": "off"},
        "bubblewrap": {},
        "docker": docker.env,
        "podman": podman.env,
    }
    made = {}
    for way, env in ways.items():
        store = support.new_store(tmp_path / f"store of {way}")
        (store / "wheels").symlink_to(support.SHARED_STORE / "wheels")
        flags = ["--docker"] if way in ("docker", "podman") else []
        bundles = support.Cli(project, store).json(
            "build", "executorch", "./app", *ARM, *flags, env=env
        )["bundles"]
        assert [
            (each["cached"], isolation(each | {"path": Path(each["path"])})) for each in bundles
        ] == [(False, way)] * 2
        made[way] = [digests.of_file(each["path"]) for each in bundles]
    assert made == dict.fromkeys(ways, made["none"])


def test_an_ordinary_user_is_left_no_file_of_roots(docker, image, project, tmp_path):
    support.write(project, CONAN)
    store = for_the_user(tmp_path / "their store", project)
    env = docker.env | {"HOME": str(project), "PYTHONDONTWRITEBYTECODE": "1"}
    bundle = support.Cli(project, store).build("./app", *ARM, "--docker", env=env, prefix=AS_USER)
    assert isolation(bundle) == "docker"
    assert owners(project, store) == {USER}


def test_a_package_from_a_conan_server_is_fetched_outside_and_reproduced(
    docker, image, cli, project, tmp_path
):
    support.write(project, program("answer", "{requires: [answer/1.0]}"))
    with conan_support.server(tmp_path / "server") as address:
        (team := Team(tmp_path / "team", address)).upload("answer", 42)
        logged_in = {"CONAN_HOME": str(team.home)}
        bundle = cli.build("./app", *ARM, "--docker", env=docker.env | logged_in)
        assert (
            isolation(bundle) == "docker"
            and cli.json("reproduce", bundle["path"], env=logged_in)["reproduced"]
        )


def test_a_plain_docker_run_builds_as_the_folders_owner(docker, image, cli, project, tmp_path):
    expected = cli.build(support.write(project, support.HELLO), *ARM, "--out", tmp_path / "plain")
    store = for_the_user(tmp_path / "their store", project)
    mounts = [
        f"--volume={project}:/project",
        f"--volume={store}:/store",
        f"--volume={store.joinpath('conda').resolve()}:{store.joinpath('conda').resolve()}:ro",
    ]
    done = docker(
        "run", "--rm", "--network=none", *mounts, image, "build", ".", *ARM, "--offline", "--json"
    )
    assert json.loads(done.stdout)["bundles"][0]["sha256"] == expected["sha256"]
    assert owners(project, store) == {USER}
    assert isolation({"path": project / "dist" / expected["path"].name}) == "container"
    assert (
        docker("run", "--rm", "--network=none", image, "--version").stdout
        == cli("--version").stdout
    )


def test_the_guide(docker, image, cli, project, tmp_path):
    """The engine of the tests has no network, so the store is filled and the wheels are brought beforehand."""
    manual.follow(cli, "docs/containers.md", env=docker.env)
    (made,) = project.glob("dist/*.tar.zst")
    expected = digests.of_file(made)
    made.unlink()
    for name in ("buildctl", "docker", "recipes", "toolchains"):
        shutil.copytree(support.ROOT / name, project / name)
    shutil.copy(support.ROOT / "pyproject.toml", project)
    shutil.copytree(max((cli.store / "wheels").iterdir(), key=os.path.getmtime), project / "wheels")
    offline = f"--network=none --build-arg BASE={engines.BASE} --build-arg PIP_NO_INDEX=1"
    swap = {
        "docker build": f"docker build {offline}",
        "~/.cache/buildctl-ci": cli.store,
        "--rm": f"--rm --network=none -v {support.SHARED_STORE}:{support.SHARED_STORE}",
    }
    assert "built: " in manual.follow(cli, "docs/containers.md", "docker ", swap, docker.env)
    assert digests.of_file(made) == expected


def test_what_was_built_outside_is_not_taken_for_a_containers_work(docker, image, cli, project):
    support.write(project, hello())
    plain, first = cli.build(".", *ARM), cli.build(".", *ARM, "--docker", env=docker.env)
    assert (first["sha256"], first["cached"], isolation(first)) == (
        plain["sha256"],
        False,
        "docker",
    )
    assert cli.build(
        ".", *ARM, "--docker", env=docker.env | {"DOCKER_HOST": f"unix://{project}/absent"}
    )["cached"]


def test_a_build_has_no_network_and_cannot_change_an_sdk(docker, image, cli, project, tmp_path):
    sdk = support.write(tmp_path / "my sdk", {"note": "from the SDK"})
    cmake = """
        execute_process(COMMAND touch ${SDK}/note ERROR_VARIABLE refusal)
        file(READ ${SDK}/note note)
        file(READ /proc/net/dev interfaces)
        file(WRITE ${CMAKE_BINARY_DIR}/out "${note} ${refusal} ${interfaces}")
    """
    support.write(project, hello(cmake, "sdks: {acme: '*'}\ncmake: {defines: {SDK: $(sdks.acme)}}"))
    support.write(project, {"toolchains/sdks/acme.yaml": "schema: 1\ntitle: Acme"})
    text = output_of(
        cli.build(".", *ARM, "--docker", "--sdk", f"acme={sdk}", env=docker.env), tmp_path / "out"
    )
    assert "from the SDK" in text and "Read-only file system" in text
    assert "lo" in (interfaces := re.findall(r"^ *(\w+): +\d", text, re.M))
    assert not [name for name in interfaces if name.startswith(("eth", "en"))]


def test_an_sdk_may_be_in_its_own_image(docker, image, cli, project, tmp_path):
    # On top of buildctl's own, which leaves the least to install.
    docker("build", "--tag=localhost/acme:1", "--network=none", "-", feed=f"FROM {image}\n{ACME}")
    cmake = "file(COPY_FILE ${SDK}/note ${CMAKE_BINARY_DIR}/out)"
    support.write(project, hello(cmake, "sdks: {acme: '*'}\ncmake: {defines: {SDK: $(sdks.acme)}}"))
    description = "schema: 1\ntitle: Acme\nvariables: [ACME_ROOT]\nimage: localhost/acme:1"
    support.write(project, {"toolchains/sdks/acme.yaml": description})
    assert "localhost/acme:1 has it" in cli("build", ".", *ARM, status=3).stderr
    bundle = cli.build(".", *ARM, "--docker", env=docker.env)
    assert output_of(bundle, tmp_path / "out") == "in the image\n"


def test_the_systems_headers_are_the_images_own(docker, image, cli, project, tmp_path):
    docker("build", "--tag=localhost/acme:1", "--network=none", "-", feed=f"FROM {image}\n{ACME}")
    cmake = "file(COPY_FILE ${SDK}/acme.h ${CMAKE_BINARY_DIR}/out)"
    support.write(
        project, hello(cmake, "sdks: {headers: '*'}\ncmake: {defines: {SDK: $(sdks.headers)}}")
    )
    support.write(
        project,
        {"toolchains/sdks/headers.yaml": "schema: 1\ntitle: Headers\nfolders: [/usr/include]"},
    )
    bundle = cli.build(
        ".", *ARM, "--docker", env=docker.env | {"BUILDCTL_IMAGE": "localhost/acme:1"}
    )
    assert output_of(bundle, tmp_path / "out") == "in the image\n"


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_an_error_keeps_its_place_and_status_whatever_the_folder_is_called(
    engine, request, cli, project
):
    env = request.getfixturevalue(engine).env
    folder = support.write(project / 'a, "b": c', hello(recipe="cmake: {defines: {MISSPELT: 1}}"))
    outside, inside = (
        cli("build", folder, *ARM, status=None),
        cli("build", folder, *ARM, "--docker", env=env, status=None),
    )
    assert inside.returncode == outside.returncode != 0
    assert re.search(r"recipe.yaml:5: .*MISSPELT", inside.stderr)


@pytest.mark.slow
def test_the_host_fetches_a_compiler_that_the_container_turns_out_to_need(
    docker, image, project, tmp_path
):
    cmake = "execute_process(COMMAND cc -dumpmachine OUTPUT_FILE ${CMAKE_BINARY_DIR}/out COMMAND_ERROR_IS_FATAL ANY)"
    support.write(project, hello(cmake))
    bundle = support.Cli(project, tmp_path / "empty").build(".", *ARM, "--docker", env=docker.env)
    assert "conda-linux-gnu" in output_of(bundle, tmp_path / "out")


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_the_container_ends_when_its_caller_is_killed(engine, request, cli, project, store):
    engine = request.getfixturevalue(engine)
    support.write(project, hello('execute_process(COMMAND sh -c ": > started; sleep 600")'))
    command = cli.command("build", ".", *ARM, "--docker")
    with subprocess.Popen(
        command, cwd=project, env=cli.environment | engine.env, stderr=subprocess.DEVNULL
    ) as caller:
        while not list(store.glob("containers/*/work/**/started")):
            assert caller.poll() is None
            time.sleep(0.1)
        caller.kill()
    deadline = time.monotonic() + 30
    while engine("ps", "--quiet").stdout:
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.slow
def test_buildctl_from_a_wheel_makes_the_same_image_as_a_checkout(
    docker, image, cli, project, tmp_path
):
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        f"--target={tmp_path / 'site'}",
    ]
    subprocess.run([*install, support.ROOT], check=True)
    before = docker("images", "--quiet").stdout
    support.write(project, hello())
    bundle = cli.build(
        ".", *ARM, "--docker", env=docker.env | {"PYTHONPATH": str(tmp_path / "site")}
    )
    assert isolation(bundle) == "docker" and docker("images", "--quiet").stdout == before


def test_an_image_that_cannot_be_had_is_named_with_its_line(docker, cli, project, tmp_path):
    with support.serving(tmp_path) as address:
        support.write(project, hello(recipe=f"image: {address.removeprefix('http://')}/none:1"))
        assert re.search(
            "recipe.yaml:5: cannot get the image",
            cli("build", ".", "--docker", env=docker.env, status=3).stderr,
        )
    support.write(project, hello(recipe="image: --privileged"))
    assert (
        "is not an image's name" in cli("build", ".", "--docker", env=docker.env, status=2).stderr
    )


def test_without_an_engine_nothing_is_built(cli, project, tmp_path):
    support.write(project, hello())
    env = {"BUILDCTL_ENGINE": "docker", "DOCKER_HOST": f"unix://{tmp_path}/absent"}
    assert "needs Docker or Podman" in cli("build", ".", "--docker", env=env, status=3).stderr
    assert not (project / "dist").exists()


def test_the_images_pins_meet_the_packages_requirements():
    pins = dict(
        re.findall(
            r"^([\w-]+)==(\S+)", (support.ROOT / "docker/requirements.txt").read_text(), re.M
        )
    )
    for wanted in map(
        Requirement,
        tomllib.loads((support.ROOT / "pyproject.toml").read_text())["project"]["dependencies"],
    ):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted
