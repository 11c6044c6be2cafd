"""The docs' commands are run as they are written, and what the docs point at exists."""

import re
import runpy
import shlex
import subprocess
import sys

import pytest
import typer

from buildctl.cli.app import create_app
from buildctl.recipe import resolving
from tests import support
from tests.audit import samples, test_real
from tests.manual import blocks, follow, shell
from tests.remotes import services
from tests.standins import builds, ndk, upstream, vendors, yocto

PAGES = [
    support.ROOT / "README.md",
    *sorted(support.ROOT.glob("docs/*.md")),
    *support.ROOT.glob("examples/*/*.md"),
]


@pytest.fixture
def shared(project, executorch_bundle):
    """With the store in which executorch has been built."""
    return support.Cli(project, support.SHARED_STORE)


def test_the_tutorial_and_the_readme(shared, project):
    (project / "tests").symlink_to(support.ROOT / "tests")
    follow(shared, "docs/tutorial.md")
    follow(shared, "README.md")
    assert "QP8" in (project / "report.html").read_text()


def test_the_guides_to_recipes_and_everyday_use(cli, project):
    smallest, fuller, *_ = blocks("docs/recipes.md", "yaml")
    support.write(project, support.HELLO | {"recipe.yaml": smallest, "fuller.yaml": fuller})
    assert resolving.load(project / "fuller.yaml").recipe.name == "demo-runner"
    follow(cli, "docs/recipes.md")
    follow(cli, "docs/usage.md")
    (program,) = blocks("docs/usage.md", "python")
    said = subprocess.check_output(
        [sys.executable, "-c", program], cwd=project, env=cli.environment, text=True
    )
    assert "up_to_date=True" in said


def test_the_guides_to_devices_reproducing_and_the_cache(shared, tmp_path):
    assert "6 passed" in follow(shared, "docs/devices.md")
    assert "reproduced:" in follow(shared, "docs/reproducing.md")
    follow(shared, "docs/cluster.md", swap={"/mnt/team": tmp_path})
    assert list(tmp_path.glob("cache/**/*.tar.zst"))


def test_the_guide_to_a_cluster(cli, project):
    ended = "trap 'kill -9 $(jobs -p)' EXIT\ndask scheduler"
    swap = {
        "8786": services.free_ports()[0],
        "dask scheduler": ended,
        "--nthreads": "--no-nanny --nthreads",
    }
    assert (
        follow(cli, "docs/cluster.md", "dask ", swap, {"TMPDIR": str(project)}).count("built: ")
        == 2
    )


def test_the_audit_prints_what_its_guide_shows(cli, project, tmp_path):
    (session,) = blocks("docs/audit.md", "console")
    packing, package, command, *shown = session.splitlines()
    assert packing.endswith(test_real.PARCEL[0])
    (project / package).symlink_to(samples.from_npm(*test_real.PARCEL, tmp_path))
    assert shell(cli, command.removeprefix("$ "), status=1).splitlines() == shown


def test_the_guide_to_platforms(cli, project, tmp_path):
    board, older, phone, _ = blocks("docs/platforms.md", "yaml")
    own = {"board": board, "older": board.replace("glibc: 2.36\n", older), "phone": phone}
    support.write(
        project, support.HELLO | {f"toolchains/{name}.yaml": text for name, text in own.items()}
    )
    kit = ndk.make(tmp_path / "ndk")
    follow(
        cli,
        "docs/platforms.md",
        swap={"RECIPE": ".", "FOLDER": kit, "/opt/poky/5.0": yocto.make(tmp_path / "poky")},
    )
    cli("build", *(f"--platform={name}" for name in own), f"--sdk=ndk={kit}")
    assert len(list(project.glob("dist/*.tar.zst"))) == 5


class TestAcceleratorsOnStandIns:
    """The lines and blocks that need a device are left out."""

    @pytest.fixture(autouse=True)
    def only_these_sdks(self, monkeypatch, tmp_path):
        builds.forget_sdks(monkeypatch)
        monkeypatch.setenv("ANDROID_NDK_HOME", str(ndk.make(tmp_path / "ndk")))

    def test_qnn(self, cli, project, tmp_path, monkeypatch):
        builds.with_small_torch("executorch-qnn", project)
        swap = {
            "/opt/qcom/aistack/qairt/2.51.0.260929": vendors.qnn(tmp_path / "qnn"),
            "adb shell": "#",
        }
        swap["-o soc"] = f"--source executorch={upstream.executorch(tmp_path / 'checkout')} -o soc"
        assert "dist/executorch-qnn-" in follow(cli, "docs/qnn.md", "export ", swap)

    def test_clml(self, cli, tmp_path):
        swap = {
            "~/adreno-opencl-ml-sdk": vendors.clml(tmp_path / "clml"),
            "-clml": f"-clml --source tvm={upstream.TVM}",
        }
        assert "dist/tvm-clml-" in follow(cli, "docs/clml.md", "export ", swap)

    def test_ascendc(self, cli, project, tmp_path):
        cann = vendors.cann(tmp_path / "cann")
        env = {"ASCEND_HOME_PATH": str(cann), "LD_LIBRARY_PATH": str(cann / "lib64")}
        assert "1 passed" in follow(
            cli, "docs/ascendc.md", ("npu-smi ", "buildctl test"), {"npu-smi": "#"}, env
        )
        support.write(project, {"my-kernels/add.cpp": vendors.OWN_KERNEL})
        assert "Ascend310P3" in follow(cli, "docs/ascendc.md", "buildctl build", env=env)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(support.ROOT)))
def test_every_command_flag_and_link_exists(page):
    commands = typer.main.get_command(create_app([])).commands
    for block in blocks(page, "sh"):
        for line in re.findall(r"(?m)^buildctl (.*)", block.replace("\\\n", " ")):
            name, *words = shlex.split(line.partition(" -- ")[0], comments=True)
            known = {flag for parameter in commands[name].params for flag in parameter.opts}
            assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, (
                line
            )
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ], anchor


def test_the_reference_is_that_of_the_models():
    script = runpy.run_path(str(support.ROOT / "docs/update_reference.py"))
    assert script["REFERENCE"].read_text() == script["reference"](), (
        "run python docs/update_reference.py"
    )
