"""These tests run `build --docker` under a real dockerd and a real Podman."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from buildctl.bundle import provenance
from buildctl.core import certificates, digests
from buildctl.inputs import conda
from buildctl.isolation import container, container_image
from tests import manual, support
from tests.builders import conan_support
from tests.builders.conan_support import package, program
from tests.builders.test_conan_remotes import Team
from tests.core import company
from tests.isolation import engines, samples
from tests.isolation.engines import USER
from tests.isolation.samples import ARM, file_of, one_file

# One worker of xdist runs them all, so that each engine is started, and each image built, once.
pytestmark = pytest.mark.xdist_group("containers")

CONAN = package("answer", 42) | program("answer", "{requires: [answer/1.0], index: ../index}")
# This user may read anything, since the interpreter and pytest's folders may be root's alone.
AS_USER = (
    *("setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
)
VENDOR_LAYERS = """
RUN mkdir /opt/acme && echo in the image | tee /opt/acme/note /usr/include/acme.h
ENV ACME_ROOT=/opt/acme
"""
WITH_ACME = "sdks: {acme: '*'}\ncmake: {defines: {SDK: $(sdks.acme)}}"
WAIT_FOR_TEST = """
execute_process(COMMAND sh -c ": > started; until [ -e go ]; do sleep 0.1; done"
                WORKING_DIRECTORY ${CMAKE_BINARY_DIR} TIMEOUT 120)
"""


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
    return with_shared_wheels(store)


@pytest.fixture
def image(docker, context):
    """Return Docker's image, and have the compilers in the store."""
    support.toolchain()
    conda.environment(context, conda.TOOLS, "tools")
    with mock.patch.dict(os.environ, docker.env):
        return container_image.ensure(context, container.find(), engines.BASE)


@pytest.fixture
def vendor_image(docker, image):
    """Return an image with an SDK. It is based on buildctl's, which leaves the least to install."""
    name = "localhost/acme:1"
    docker("build", f"--tag={name}", "--network=none", "-", feed=f"FROM {image}{VENDOR_LAYERS}")
    return name


def with_shared_wheels(store):
    (support.SHARED_STORE / "wheels").mkdir(exist_ok=True)
    (store / "wheels").symlink_to(support.SHARED_STORE / "wheels")
    return store


def isolation(bundle):
    statement = json.loads(provenance.path_of(Path(bundle["path"])).read_bytes())
    return statement["predicate"]["buildDefinition"]["internalParameters"]["isolation"]


def owners(*folders):
    return {path.lstat().st_uid for folder in folders for path in folder.rglob("*")}


def store_of_user(folder, project):
    """Make a store with the shared compilers, and give it and the project to an ordinary user."""
    folder.mkdir()
    (folder / "locks").touch()
    (folder / "conda").symlink_to(support.SHARED_STORE / "conda")
    subprocess.run(["chown", "-hR", f"{USER}:{USER}", folder, project], check=True)
    return folder


@contextmanager
def paused_build(cli, engine, *arguments):
    """Start a build that has WAIT_FOR_TEST. Yield its caller, and the file that lets it go on."""
    command = cli.command("build", ".", *ARM, "--docker", *arguments)
    env = cli.environment | engine.env
    with subprocess.Popen(command, cwd=cli.cwd, env=env, stderr=subprocess.DEVNULL) as caller:
        try:
            markers = []
            while not markers:
                assert caller.poll() is None
                time.sleep(0.1)
                markers = list(cli.store.glob("containers/*/work/*/root/build/started"))
            yield caller, markers[0].with_name("go")
        finally:
            caller.kill()


@pytest.mark.parametrize("way", ["none", "docker"])
def test_executorch_has_the_bytes_of_a_plain_build(way, request, executorch_bundle, cli):
    if way == "docker":
        env = request.getfixturevalue("docker").env
        bundle = cli.build("executorch", *ARM, "--docker", env=env)
    else:
        bundle = cli.build("executorch", *ARM, env={"BUILDCTL_SANDBOX": "off"})
    assert (bundle["cached"], isolation(bundle)) == (False, way)
    assert bundle["sha256"] == digests.of_file(executorch_bundle)


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_a_container_is_the_same_world_as_the_sandbox(name, request, cli, project, tmp_path):
    env = request.getfixturevalue(name).env
    support.write(project, CONAN | samples.FIXED_WORLD)
    call = ("build", "./world", "./app", *ARM)
    plain = cli.json(*call, "--out", "plain")["bundles"]
    contained = cli.json(*call, "--docker", env=env)["bundles"]

    assert [isolation(each) for each in (*plain, *contained)] == [*["bubblewrap"] * 2, name, name]
    assert [each["sha256"] for each in contained] == [each["sha256"] for each in plain]
    built = file_of({"path": Path(contained[0]["path"])}, tmp_path / "out", "bin/world")
    assert samples.FIXED_FACTS in built.read_bytes()


def test_an_ordinary_user_gets_the_same_bytes_and_no_file_of_roots(
    docker, image, cli, project, tmp_path
):
    support.write(project, CONAN | samples.FIXED_WORLD)
    expected = cli.build("./world", *ARM, "--out", tmp_path / "plain")
    store = store_of_user(tmp_path / "their store", project)
    env = docker.env | {"HOME": str(project), "PYTHONDONTWRITEBYTECODE": "1"}
    theirs = support.Cli(project, store)
    built = theirs.json("build", "./world", "./app", *ARM, "--docker", env=env, prefix=AS_USER)
    world, _ = built["bundles"]
    assert (isolation(world), world["sha256"]) == ("docker", expected["sha256"])
    assert owners(project, store) == {USER}


def test_a_package_from_a_conan_server_is_fetched_outside_and_reproduced(
    docker, image, cli, project, tmp_path
):
    support.write(project, program("answer", "{requires: [answer/1.0]}"))
    with conan_support.server(tmp_path / "server") as address:
        team = Team(tmp_path / "team", address)
        team.upload("answer", 42)
        logged_in = {"CONAN_HOME": str(team.home)}
        bundle = cli.build("./app", *ARM, "--docker", env=docker.env | logged_in)
        assert isolation(bundle) == "docker"
        assert cli.json("reproduce", bundle["path"], env=logged_in)["reproduced"]


def test_a_plain_docker_run_builds_as_the_folders_owner(docker, image, cli, project, tmp_path):
    expected = cli.build(support.write(project, support.HELLO), *ARM, "--out", tmp_path / "plain")
    store = store_of_user(tmp_path / "their store", project)
    compilers = (store / "conda").resolve()
    volumes = [f"{project}:/project", f"{store}:/store", f"{compilers}:{compilers}:ro"]
    run = ["run", "--rm", "--network=none", *(f"--volume={each}" for each in volumes), image]

    done = docker(*run, "build", ".", *ARM, "--offline", "--json")
    assert json.loads(done.stdout)["bundles"][0]["sha256"] == expected["sha256"]
    assert owners(project, store) == {USER}
    assert isolation({"path": project / "dist" / expected["path"].name}) == "none"
    assert "built with no sandbox" in done.stderr
    # An image does not know its commit.
    assert docker(*run, "--version").stdout == re.sub("commit .*, ", "", cli("--version").stdout)


def test_the_guide(docker, image, cli, project):
    """The tests' engine has no network, so the store is filled and the wheels are brought first."""
    manual.follow(cli, "docs/containers.md", env=docker.env)
    (made,) = project.glob("dist/*.tar.zst")
    expected = digests.of_file(made)
    made.unlink()

    for name in ("buildctl", "docker", "recipes", "toolchains"):
        shutil.copytree(support.ROOT / name, project / name)
    shutil.copy(support.ROOT / "pyproject.toml", project)
    # With the same authorities, the engine finds the layer with apt's packages in its cache.
    shutil.copyfile(certificates.bundle(), project / "docker/certificates.pem")
    wheels = max((cli.store / "wheels").iterdir(), key=os.path.getmtime)
    shutil.copytree(wheels, project / "wheels")
    offline = f"--network=none --build-arg BASE={engines.BASE} --build-arg PIP_NO_INDEX=1"
    swap = {
        "docker build": f"docker build {offline}",
        "~/.cache/buildctl-ci": cli.store,
        "--rm": f"--rm --network=none -v {support.SHARED_STORE}:{support.SHARED_STORE}",
    }
    assert "built: " in manual.follow(cli, "docs/containers.md", "docker ", swap, docker.env)
    assert digests.of_file(made) == expected


def test_what_was_built_outside_is_not_taken_for_a_containers_work(docker, image, cli, project):
    support.write(project, one_file())
    plain = cli.build(".", *ARM)
    first = cli.build(".", *ARM, "--docker", env=docker.env)
    assert (first["sha256"], first["cached"]) == (plain["sha256"], False)
    assert isolation(first) == "docker"

    no_engine = docker.env | {"DOCKER_HOST": f"unix://{project}/absent"}
    assert cli.build(".", *ARM, "--docker", env=no_engine)["cached"]


def test_a_new_description_compiles_nothing_and_no_cache_everything(
    docker, image, cli, project, tmp_path
):
    cmake = """
        file(GLOB marks /buildctl/inputs/objects/mark)
        file(TOUCH /buildctl/inputs/objects/mark)
        file(WRITE ${CMAKE_BINARY_DIR}/out "[${marks}]")
    """
    call = (".", *ARM, "--docker", "--cache", tmp_path / "cache")
    support.write(project, one_file(cmake))
    cli.build(*call, env=docker.env)
    support.write(project, one_file(cmake, "description: New"))
    assert cli.build(*call, env=docker.env)["cached"]

    fresh = cli.build(*call, "--no-cache", env=docker.env)
    assert not fresh["cached"]
    assert file_of(fresh, tmp_path / "fresh").read_text() == "[]"
    support.write(project, one_file(f"{cmake}# An edit."))
    assert "mark" in file_of(cli.build(*call, env=docker.env), tmp_path / "edited").read_text()


def test_a_container_sees_nothing_of_another_project(docker, image, cli, project, tmp_path):
    support.write(project, samples.FIXED_WORLD)
    cli.build("./world", *ARM, "--docker", env=docker.env)
    places = [f"{cli.store}/containers/*/{kind}/*" for kind in ("work", "objects", "logs")]
    cmake = f"""
        file(GLOB seen {" ".join(places)} {cli.store}/containers/*/results/*/*)
        string(REPLACE {cli.store} "" seen "${{seen}}")
        file(WRITE ${{CMAKE_BINARY_DIR}}/out "${{seen}}")
    """
    support.write(project / "other", one_file(cmake))
    bundle = cli.build("./other", *ARM, "--docker", env=docker.env)
    seen = file_of(bundle, tmp_path / "out").read_text().split(";")
    assert [Path(path).name.partition("-")[0] for path in seen] == ["hello"] * 3


def test_a_private_value_is_in_no_file_and_no_command_line(docker, image, cli, project, tmp_path):
    support.write(project, samples.with_secret(WAIT_FOR_TEST))
    with paused_build(cli, docker) as (caller, go):
        running = docker("ps", "--quiet").stdout.split()
        assert samples.SECRET not in docker("inspect", *running).stdout
        assert samples.SECRET not in docker("top", *running).stdout
        assert not samples.files_with_secret(cli.store)
        go.touch()
        assert caller.wait(120) == 0
    assert not samples.files_with_secret(cli.store, project / "dist")
    bundle = cli.build(".", *ARM, "--docker", env=docker.env)
    assert file_of(bundle, tmp_path / "out").read_text() == str(len(samples.SECRET))


def test_a_build_has_no_network_and_cannot_change_an_sdk(docker, image, cli, project, tmp_path):
    sdk = support.write(tmp_path / "my sdk", {"note": "from the SDK"})
    cmake = """
        execute_process(COMMAND touch ${SDK}/note ERROR_VARIABLE refusal)
        file(READ ${SDK}/note note)
        file(READ /proc/net/dev interfaces)
        file(WRITE ${CMAKE_BINARY_DIR}/out "${note} ${refusal} ${interfaces}")
    """
    support.write(project, one_file(cmake, WITH_ACME))
    support.write(project, {"toolchains/sdks/acme.yaml": "schema: 1\ntitle: Acme"})
    bundle = cli.build(".", *ARM, "--docker", "--sdk", f"acme={sdk}", env=docker.env)

    text = file_of(bundle, tmp_path / "out").read_text()
    assert "from the SDK" in text and "Read-only file system" in text
    interfaces = re.findall(r"^ *(\w+): +\d", text, re.M)
    assert "lo" in interfaces
    assert not [name for name in interfaces if name.startswith(("eth", "en"))]


def test_an_sdk_that_is_edited_meanwhile_leaves_no_objects(docker, image, cli, project, tmp_path):
    sdk = support.write(tmp_path / "sdk", {"note": "before"})
    cmake = "file(TOUCH /buildctl/inputs/objects/object)" + WAIT_FOR_TEST
    support.write(project, one_file(cmake, "sdks: {acme: '*'}"))
    support.write(project, {"toolchains/sdks/acme.yaml": "schema: 1\ntitle: Acme"})
    with paused_build(cli, docker, "--sdk", f"acme={sdk}") as (caller, go):
        (compiled,) = cli.store.glob("containers/*/objects/*/object")
        (sdk / "note").write_text("after")
        go.touch()
        assert caller.wait(120) == 1
    assert not compiled.exists()


def test_a_dependency_and_part_of_a_local_archive_reach_the_container(docker, image, cli, project):
    support.write(project / "lib", one_file())
    support.write(project / "files/top", {"wanted": "yes", "unwanted": "no"})
    shutil.make_archive(project / "files", "tar", project / "files")
    body = "needs: [../lib]\nbundle: {a: $(sources.app)/wanted, b: $(needs)/share/out}"
    recipe = support.recipe("app", body, "{path: ../files.tar, only: [wanted]}")
    support.write(project, {"app/recipe.yaml": recipe})
    contained = cli.build("./app", *ARM, "--docker", env=docker.env)
    assert contained["sha256"] == cli.build("./app", *ARM)["sha256"]


def test_an_sdk_may_be_in_its_own_image(docker, vendor_image, cli, project, tmp_path):
    cmake = "file(COPY_FILE ${SDK}/note ${CMAKE_BINARY_DIR}/out)"
    description = f"schema: 1\ntitle: Acme\nvariables: [ACME_ROOT]\nimage: {vendor_image}"
    support.write(project, one_file(cmake, WITH_ACME) | {"toolchains/sdks/acme.yaml": description})
    assert f"{vendor_image} has it" in cli("build", ".", *ARM, status=3).stderr
    bundle = cli.build(".", *ARM, "--docker", env=docker.env)
    assert file_of(bundle, tmp_path / "out").read_text() == "in the image\n"


def test_the_systems_headers_are_the_images_own(docker, vendor_image, cli, project, tmp_path):
    cmake = "file(COPY_FILE ${SDK}/acme.h ${CMAKE_BINARY_DIR}/out)"
    description = "schema: 1\ntitle: Headers\nfolders: [/usr/include]"
    support.write(project, one_file(cmake, WITH_ACME) | {"toolchains/sdks/acme.yaml": description})
    bundle = cli.build(".", *ARM, "--docker", env=docker.env | {"BUILDCTL_IMAGE": vendor_image})
    assert file_of(bundle, tmp_path / "out").read_text() == "in the image\n"


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_an_error_keeps_its_place_and_status_whatever_the_folder_is_called(
    name, request, cli, project
):
    env = request.getfixturevalue(name).env
    misspelt = one_file(recipe="cmake: {defines: {MISSPELT: 1}}")
    folder = support.write(project / 'a, "b": c', misspelt)
    plain = cli("build", folder, *ARM, status=None)
    contained = cli("build", folder, *ARM, "--docker", env=env, status=None)
    assert contained.returncode == plain.returncode != 0
    assert re.search(r"recipe.yaml:5: .*MISSPELT", contained.stderr)


def test_the_debug_file_and_the_log_come_out_of_the_container(docker, image, cli, project):
    support.write(project, samples.WARNING)
    cli("build", ".", *ARM, "--out", "plain")
    done = cli("build", ".", *ARM, "--docker", "--verbose", env=docker.env)
    assert f"{project}/src/main.c:1:2: warning" in done.stderr
    assert "1 compiler warning" in done.stdout
    assert samples.debug_file(project / "dist") == samples.debug_file(project / "plain")


def test_a_failed_build_names_the_users_file_and_leaves_its_log(docker, image, cli, project):
    support.write(project, support.HELLO | {"src/main.c": "int main(void) { return missing; }"})
    said = cli("build", ".", *ARM, "--docker", env=docker.env, status=1).stderr
    assert f"{project}/src/main.c:1" in said
    log = Path(re.search(r"the whole log is (.*);", said)[1])
    assert "undeclared" in log.read_text()


@pytest.mark.slow
def test_a_container_waits_for_a_compiler_that_it_turns_out_to_need(
    docker, image, project, tmp_path
):
    cmake = """
        file(APPEND /buildctl/inputs/objects/starts "+")
        execute_process(COMMAND cc -dumpmachine OUTPUT_FILE ${CMAKE_BINARY_DIR}/out
                        COMMAND_ERROR_IS_FATAL ANY)
    """
    support.write(project, one_file(cmake))
    empty = support.Cli(project, tmp_path / "empty")
    bundle = empty.build(".", *ARM, "--docker", env=docker.env)
    assert "conda-linux-gnu" in file_of(bundle, tmp_path / "out").read_text()
    (starts,) = empty.store.glob("containers/*/objects/*/starts")
    assert starts.read_text() == "+"


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_the_container_ends_when_its_caller_is_killed(name, request, cli, project):
    engine = request.getfixturevalue(name)
    support.write(project, one_file(WAIT_FOR_TEST))
    with paused_build(cli, engine) as (caller, _):
        caller.kill()
    deadline = time.monotonic() + 30
    while engine("ps", "--quiet").stdout:
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_the_first_failure_ends_the_other_containers(docker, image, cli, project):
    waiting = one_file(WAIT_FOR_TEST)
    waiting["recipe.yaml"] = waiting["recipe.yaml"].replace("name: hello", "name: waiting")
    support.write(project / "waiting", waiting)
    support.write(project / "broken", one_file('message(FATAL_ERROR "on purpose")'))
    call = ("build", "./waiting", "./broken", *ARM, "--docker", "--jobs", "2")
    assert "on purpose" in cli(*call, env=docker.env, status=1).stderr
    assert not docker("ps", "--quiet").stdout
    assert not list(cli.store.glob("containers/*/results/*"))


@pytest.mark.slow
def test_the_image_gets_its_programs_from_a_mirror_with_a_private_authority(
    docker, image, cli, project, tmp_path
):
    control = "Package: unzip\nVersion: 99\nArchitecture: all\nMaintainer: A\nDescription: A\n"
    support.write(tmp_path / "unzip", {"DEBIAN/control": control, "usr/bin/unzip": "#!/bin/sh"})
    deb = tmp_path / "unzip.deb"
    subprocess.run(["dpkg-deb", "--build", tmp_path / "unzip", deb], check=True)
    facts = f"Filename: unzip.deb\nSize: {deb.stat().st_size}\nSHA256: {digests.of_file(deb)}\n"
    mirror = {"Packages": (control + facts).encode(), "unzip.deb": deb.read_bytes()}
    keys = company.make_authority(tmp_path / "keys")
    support.write(project, one_file(recipe="image: localhost/company:1"))

    with company.serving(keys, lambda path: mirror.get(Path(path).name), False) as address:
        layers = f"""
            FROM {image}
            RUN dpkg --purge unzip && rm -rf /etc/apt/sources.list.d \\
             && echo 'deb [trusted=yes] {address} ./' > /etc/apt/sources.list
        """
        docker("build", "--tag=localhost/company:1", "--network=none", "-", feed=layers)
        call = ("build", ".", *ARM, "--docker")
        assert "cannot build buildctl's image" in cli(*call, env=docker.env, status=1).stderr
        cli(*call, env=docker.env | {"SSL_CERT_FILE": str(keys / "authority/ca.pem")})


@pytest.mark.slow
def test_buildctl_from_a_wheel_makes_the_same_image_as_a_checkout(
    docker, image, cli, project, tmp_path
):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={site}"]
    subprocess.run([*install, support.ROOT], check=True)
    before = docker("images", "--quiet").stdout
    support.write(project, one_file())
    bundle = cli.build(".", *ARM, "--docker", env=docker.env | {"PYTHONPATH": str(site)})
    assert isolation(bundle) == "docker"
    assert docker("images", "--quiet").stdout == before


def test_an_image_that_cannot_be_had_is_named_with_its_line(docker, cli, project, tmp_path):
    call = ("build", ".", "--docker")
    with support.serving(tmp_path) as address:
        registry = address.removeprefix("http://")
        support.write(project, one_file(recipe=f"image: {registry}/none:1"))
        said = cli(*call, env=docker.env, status=3).stderr
    assert "recipe.yaml:5: cannot get the image" in said

    support.write(project, one_file(recipe="image: --privileged"))
    assert "is not an image's name" in cli(*call, env=docker.env, status=2).stderr


def test_without_an_engine_nothing_is_built(cli, project, tmp_path):
    support.write(project, one_file())
    env = {"BUILDCTL_ENGINE": "docker", "DOCKER_HOST": f"unix://{tmp_path}/absent"}
    assert "needs Docker or Podman" in cli("build", ".", "--docker", env=env, status=3).stderr
    assert not (project / "dist").exists()


def test_the_images_pins_meet_the_packages_requirements():
    listed = (support.ROOT / "docker/requirements.txt").read_text()
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", listed, re.M))
    project = tomllib.loads((support.ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted
