"""These tests build a bundle again from its manifest."""

import json
import shutil
import tarfile

import msgspec
import pytest

from buildctl.bundle import archive, manifest, provenance
from buildctl.core import digests, documents
from buildctl.core.errors import BuildctlError
from buildctl.workflows.reproduce import reproduce
from tests import support
from tests.builders.conan_support import package, program

ARM = ("--arch", "aarch64")
DATA = "schema: 1\nname: data\nversion: 1\nprivate: false\n"
NOTHING = (
    "cmake_minimum_required(VERSION 3.20)\nproject(data NONE)\ninstall(FILES note TYPE DATA)\n"
)


@pytest.fixture
def other(tmp_path):
    """Return the command line of someone else, who has neither the project nor its store."""
    (tmp_path / "someone else").mkdir()
    return support.Cli(tmp_path / "someone else", support.new_store(tmp_path / "their store"))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    support.write(
        folder / "data",
        {"recipe.yaml": DATA + "sources: {data: {path: src}}", "src/CMakeLists.txt": NOTHING},
    )
    support.write(folder / "data", {"src/note": "text"})
    return support.Cli(folder, support.new_store(folder / "store")).build("./data", *ARM)["path"]


def rewritten(bundle, folder, edit):
    """Return the bundle with an edited manifest, which is still true to its files."""
    data = documents.plain(archive.unpack(bundle, folder / "tree"))
    edit(data["build"])
    changed = msgspec.structs.replace(
        msgspec.convert(data, manifest.Manifest), files=archive.describe(folder / "tree")
    )
    archive.pack(folder / "tree", changed, folder / "changed.tar.zst")
    return folder / "changed.tar.zst"


def test_a_pulled_executorch_is_reproduced(executorch_bundle, cli, other, tmp_path):
    cli("publish", executorch_bundle, "--to", tmp_path / "remote")
    (pulled,) = other.json("pull", "executorch", "--from", tmp_path / "remote", *ARM)["bundles"]
    result = other.json("reproduce", pulled["path"])
    assert (result["reproduced"], result["rebuilt-sha256"]) == (
        True,
        digests.of_file(executorch_bundle),
    )
    assert not (other.store / "results").exists()


@pytest.mark.slow
def test_with_a_store_that_has_not_even_a_compiler(executorch_bundle, project, tmp_path):
    newcomer = support.Cli(project, tmp_path / "empty")
    assert "reproduced: " in newcomer("reproduce", executorch_bundle).stdout


def test_dependencies_patches_links_and_empty_folders_are_carried(cli, other, project):
    patch = "--- a/note\n+++ b/note\n@@ -1 +1 @@\n-text\n+patched\n"
    recipe = DATA + "sources: {data: {path: src, patches: [fix.patch]}}\n"
    recipe += "bundle: {bin/go: go, note: $(sources.data)/link}"
    cmake = (
        NOTHING
        + "if(NOT IS_DIRECTORY ${CMAKE_SOURCE_DIR}/empty)\nmessage(FATAL_ERROR gone)\nendif()"
    )
    files = {"recipe.yaml": recipe, "fix.patch": patch, "go": "#!/bin/sh\n", "src/note": "text\n"}
    support.write(project / "data", files | {"src/CMakeLists.txt": cmake})
    (project / "data/src/empty").mkdir()
    (project / "data/src/link").symlink_to("note")
    support.write(project / "hello", support.HELLO)
    with (project / "hello/recipe.yaml").open("a") as file:
        file.write("private: false\nneeds: [../data]\ntools: {data: ../data}\n")
    assert other.json("reproduce", cli.build("./hello", *ARM)["path"])["reproduced"]


def test_something_random_in_a_conan_package_is_found_in_the_very_store_that_has_the_package(
    cli, project
):
    cmake = """string(RANDOM LENGTH 12 salt)
            target_compile_definitions(answer PRIVATE SALT="${salt}")"""
    support.write(project, package("answer", "*(volatile const char *) SALT", cmake=cmake))
    support.write(project, program("answer", "{requires: [answer/1.0], index: ../index}"))
    bundle = cli.build("./app", *ARM)["path"]
    said = cli("reproduce", bundle, status=1).stdout
    assert said.startswith("not reproduced") and "inputs: the same" in said
    assert "on the clock, on randomness or on the kernel" in said
    assert "another buildctl" not in said
    assert any(
        line.strip().startswith("bin/app differs in") and ".rodata" in line
        for line in said.splitlines()
    )
    rebuilt = said.partition("the new bundle is ")[2].strip()
    assert "bin/app" in cli("diff", bundle, rebuilt, status=1).stdout


def test_all_that_is_not_carried_is_asked_for_at_once_and_checked(cli, other, project, tmp_path):
    sources = (
        "sources:\n"
        "  data: {path: src, private: true}\n"
        "  packed: {path: x}\n"
        "  repo: {git: ../repo, tag: v1}\n"
    )
    support.write(project / "data", {"recipe.yaml": DATA + sources + "sdks: {acme: '*'}"})
    support.write(
        project,
        {"data/src/CMakeLists.txt": NOTHING, "data/src/note": "secret", "repo/file": "text"},
    )
    support.write(
        project, {"toolchains/sdks/acme.yaml": "schema: 1\ntitle: Acme", "sdk/header.h": "1"}
    )
    with tarfile.open(project / "packed.tar", "w") as tar:
        tar.add(project / "repo", "top")
    support.repository(project / "repo", {})
    sdk, packed = f"--sdk=acme={project / 'sdk'}", f"--source=packed={project / 'packed.tar'}"
    bundle = cli.build("./data", *ARM, sdk, packed)["path"]

    said = other("reproduce", bundle, status=3).stderr
    assert all(
        f"give --{each}=" in said
        for each in ("source data", "source packed", "source repo", "sdk acme")
    )
    given = [
        sdk,
        packed,
        f"--source=data={project / 'data/src'}",
        f"--source=repo={project / 'repo'}",
    ]
    assert other.json("reproduce", bundle, *given)["reproduced"]
    misspelt = other("reproduce", bundle, f"--source=dat={project / 'sdk'}", status=2)
    assert "did you mean `data`" in misspelt.stderr

    support.write(project, {"data/src/note": "other", "sdk/header.h": "2"})
    said = other("reproduce", bundle, *given, status=3).stderr
    assert f"{project / 'data/src'} has digest" in said and f"{project / 'sdk'} has digest" in said


def test_a_compiler_of_ones_own_may_lie_elsewhere(cli, other, project, tmp_path):
    board = "schema: 1\nextends: linux-aarch64\ntoolchain: {folders: [own]}"
    support.write(project, {"toolchains/board.yaml": board, "toolchains/own/a.h": ""})
    support.write(project / "hello", support.HELLO)
    bundle = cli.build("./hello", "--platform", "board")["path"]
    assert "give --source folders.0=PATH" in other("reproduce", bundle, status=3).stderr
    moved = (project / "toolchains/own").rename(tmp_path / "moved")
    given = [f"--source=folders.0={moved}", f"--source=hello={project / 'hello/src'}"]
    assert other.json("reproduce", bundle, *given)["reproduced"]


def test_other_versions_of_the_tools_are_named(small, cli, tmp_path):
    bundle = rewritten(small, tmp_path, lambda step: step["versions"].update(cmake="3.1.0"))
    done = cli("reproduce", bundle, "--json", status=None)
    assert "not 3.1.0" in done.stderr
    assert json.loads(done.stdout)["tools"][0].startswith("cmake is ")


def test_private_inputs_are_found_in_the_project_or_in_a_variable(cli, other, project):
    recipe = support.recipe("data", "environment: {TOKEN: s3cret}")
    support.write(project, {"recipe.yaml": recipe, "src/CMakeLists.txt": NOTHING, "src/note": ""})
    bundle = cli.build(*ARM, "--build-type=Debug")["path"]
    assert cli.json("reproduce", bundle)["reproduced"]

    source = f"--source=data={project / 'src'}"
    assert "set the variable TOKEN" in other("reproduce", bundle, source, status=3).stderr
    assert other.json("reproduce", bundle, source, env={"TOKEN": "s3cret"})["reproduced"]


class TestABundleFromAnotherBuildctl:
    """Its manifest is edited into one that today's buildctl builds differently, or refuses."""

    @staticmethod
    def older(small, folder, edit):
        bundle = rewritten(small, folder, edit)
        statement = json.loads(provenance.path_of(small).read_text())
        statement["subject"][0]["digest"]["sha256"] = digests.of_file(bundle)
        builder = {"version": {"buildctl": "0.0.9"}}
        statement["predicate"]["runDetails"]["builder"] = builder
        provenance.path_of(bundle).write_text(json.dumps(statement))
        return bundle

    @staticmethod
    def add_a_file(step):
        step["recipe"]["bundle"] = {"more": "$(sources.data)/note"}

    def test_other_bytes_are_put_down_to_the_version(self, small, cli, tmp_path):
        said = cli("reproduce", self.older(small, tmp_path, self.add_a_file), status=3).stdout
        assert said.startswith("cannot tell") and "install buildctl 0.0.9" in said
        assert "randomness" not in said and "differs" not in said

    @pytest.mark.parametrize(
        "edit",
        [
            lambda step: step["conda"].pop("host"),
            lambda step: step["recipe"].update(bundle={"x": "$(build)/absent"}),
        ],
        ids=["manifest", "build"],
    )
    def test_a_refusal_names_what_to_install(self, small, cli, tmp_path, edit):
        said = cli("reproduce", self.older(small, tmp_path, edit), status=3).stderr
        assert "needs buildctl 0.0.9" in said
        assert said.splitlines()[-1].strip().startswith("install buildctl 0.0.9")

    def test_without_provenance_the_possibility_is_named(self, small, cli, tmp_path):
        result = cli.json("reproduce", rewritten(small, tmp_path, self.add_a_file), status=1)
        assert result["built-by"] == ""
        assert "another buildctl may have built" in result["causes"][0]


class TestABundleFromAnotherCommitOfThisVersion:
    """A real second buildctl builds it, whose audit lets a plug-in through that ours refuses."""

    HOOK = {
        "recipe.yaml": support.recipe("hook", ""),
        "src/CMakeLists.txt": support.cmake_lists(
            "add_library(hook SHARED p.c)\ninstall(TARGETS hook)"
        ),
        "src/p.c": 'void host_log(const char *); void plugin_init(void) { host_log("up"); }',
    }

    @staticmethod
    def other_buildctl(folder, edits):
        for name in ("buildctl", "recipes", "toolchains"):
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(support.ROOT / name, folder / name, ignore=ignored)
        for file, addition in edits.items():
            with (folder / "buildctl" / file).open("a") as code:
                code.write(addition)
        support.repository(folder, {".gitignore": "__pycache__", "buildctl/commit.txt": ""})
        return {"PYTHONPATH": str(folder)}

    def test_todays_audit_does_not_stop_it(self, cli, project, tmp_path):
        support.write(project, self.HOOK)
        assert "host_log" in cli("build", *ARM, status=1).stderr
        lenient = {"engine/staging/auditing.py": "def audit(*arguments): return []"}
        bundle = cli.build(*ARM, env=self.other_buildctl(tmp_path / "other", lenient))["path"]
        done = cli("reproduce", bundle)
        assert done.stdout.startswith("reproduced") and "may build it differently" in done.stderr
        assert "host_log" in cli("build", *ARM, status=1).stderr

    def test_other_bytes_name_the_commit_to_install(self, cli, project, tmp_path):
        support.write(project, {"recipe.yaml": DATA + "bundle: {note: note}", "note": ""})
        edit = {"bundle/sbom.py": "def _hashes(sha256): return []"}
        other = self.other_buildctl(tmp_path / "other", edit)
        bundle = cli.build(*ARM, env=other)["path"]
        result = cli.json("reproduce", bundle, status=3)
        assert result["needs"] == cli("--version", env=other).stdout.strip()
        assert result["causes"][0].endswith(support.git(tmp_path / "other", "rev-parse", "HEAD"))
        assert cli.json("reproduce", bundle, env=other)["reproduced"]


def test_a_bundle_of_the_first_release_names_that_release(cli, tmp_path):
    released = support.DATA / "release-0.1"
    project = shutil.copytree(released / "project", tmp_path / "released")
    (pulled,) = cli.json("pull", "stored", "--from", released / "published")["bundles"]
    done = cli("reproduce", cli.cwd / pulled["path"], cwd=project, status=3)
    assert "install buildctl 0.1.0" in done.stdout


def test_a_missing_source_is_named_with_its_commit_and_a_stray_file_with_its_name(
    cli, other, project
):
    recipe = support.recipe("data", "bundle: {note: $(sources.data)/note}", "{path: .}")
    support.repository(project, {"recipe.yaml": recipe, "note": ""})
    support.git(project, "remote", "add", "origin", "git@example.com:team/data.git")
    bundle = cli.build(*ARM)["path"]
    commit = support.git(project, "rev-parse", "HEAD")
    said = other("reproduce", bundle, status=3).stderr
    assert f"at commit {commit} of ssh://example.com/team/data.git\n" in said
    support.write(project, {"build.log": ""})
    assert "count too: build.log" in cli("reproduce", bundle, status=3).stderr


def test_a_bundle_from_another_kind_of_machine_says_so(small, cli, tmp_path):
    bundle = rewritten(small, tmp_path, lambda step: step.update(host="riscv64"))
    assert "reproduce it on riscv64" in cli("reproduce", bundle, status=3).stderr


@pytest.mark.parametrize(
    "edit",
    [
        lambda step: step["local"]["sources.data"].update(digest="../../outside"),
        lambda step: step["local"]["sources.data"].update(kind="file", name="../outside"),
        lambda step: step["local"].update({"../outside": step["local"]["toolchain"]}),
        lambda step: step["local"].pop("toolchain"),
        lambda step: step["local"].pop("sources.data"),
        lambda step: step["local"]["sources.data"].update(kind="file", name="x"),
        lambda step: step["conda"]["tools"][0].update(file="../outside/x-1-0.conda"),
        lambda step: step["conda"].pop("host"),
        lambda step: step["recipe"].update(bundle={"../outside": "$(build)/x"}),
        lambda step: step["recipe"].update(bundle={"x": "/outside"}),
        lambda step: step["recipe"].update(environment={"X": "\0"}),
        lambda step: step["recipe"]["sources"].update(more={"git": "--option", "commit": "0" * 40}),
        lambda step: step["recipe"]["sources"].update(more={"pypi": "x"}),
        lambda step: step["recipe"]["sources"]["data"].update(patches=["absent.patch"]),
        lambda step: step["platform"]["toolchain"].update(file="../outside.cmake"),
        lambda step: step.update(needs=["0" * 64]),
        lambda step: step.update(stages=["../outside"]),
        lambda step: step.update(pypi=[{"project": "x", "file": "../x.whl", "sha256": "0" * 64}]),
    ],
)
def test_a_manifest_that_planning_would_not_write_is_refused_before_anything_runs(
    small, context, tmp_path, edit
):
    with pytest.raises(
        BuildctlError,
        match=r"is not one that this buildctl would write|is not what the manifest says",
    ):
        reproduce(rewritten(small, tmp_path, edit), context=context)
    assert not list(context.store.root.glob("logs/*"))
