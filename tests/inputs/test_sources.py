"""These tests follow each kind of source from the recipe to the files that a build sees."""

import base64
import json
import os
import shutil
import subprocess
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from buildctl.bundle import archive
from buildctl.core import digests
from buildctl.inputs import local
from tests import support
from tests.core import company
from tests.support import git, recipe, repository, write

COPY_ALL = "bundle: {share: $(sources.s)}"
PATCH = "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,3 @@\n one\n+between\n two\n"


def files_of(cli, *arguments, **options):
    bundle = cli.build(".", "--arch", "aarch64", *arguments, **options)["path"]
    shutil.rmtree(cli.cwd.parent / "unpacked", ignore_errors=True)
    archive.unpack(bundle, cli.cwd.parent / "unpacked")
    top = cli.cwd.parent / "unpacked/share"
    return {
        str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()
    }


def test_content_modes_and_links_count_and_times_do_not(context, tmp_path):
    folder = write(tmp_path / "s", {"a": "1", "b": "2"})
    seen = [local.scan(context, folder, tmp_path).digest]
    os.utime(folder / "a", (1, 1))
    assert local.scan(context, folder, tmp_path).digest == seen[0]
    for change in (
        lambda: (folder / "a").write_text("3"),
        lambda: (folder / "a").chmod(0o755),
        lambda: (folder / "c").symlink_to("a"),
        lambda: (folder / "b").rename(folder / "d"),
        lambda: (folder / "out").symlink_to(write(tmp_path / "elsewhere", {"x": "1"})),
        lambda: (tmp_path / "elsewhere/x").write_text("2"),
    ):
        change()
        seen.append(local.scan(context, folder, tmp_path).digest)
    assert len(set(seen)) == len(seen)


def test_an_edit_that_keeps_size_and_time_is_seen(context, tmp_path, monkeypatch):
    monkeypatch.setattr("buildctl.inputs.trees._SETTLED_NS", 0)
    file = write(tmp_path / "s", {"a": "1"}) / "a"
    before, status = local.scan(context, file.parent, tmp_path).digest, file.stat()
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_text("2")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert local.scan(context, file.parent, tmp_path).digest != before


def test_in_a_checkout_untracked_ignored_files_are_left_out(context, tmp_path):
    top = repository(tmp_path / "r", {".gitignore": "*.o\nout/\nvendor/\n", "s/main.c": ""})
    write(
        top,
        {
            "s/a.o": "",
            "s/out/x": "",
            "s/new/b.c": "",
            "s/new/b.o": "",
            "s/kept.o": "",
            "vendor/v/v.c": "",
        },
    )
    git(top, "add", "--force", "s/kept.o")
    assert sorted(local.scan(context, "s", top).entries) == ["kept.o", "main.c", "new/b.c"]
    assert sorted(local.scan(context, ".", top).entries) == [
        ".gitignore",
        "s/kept.o",
        "s/main.c",
        "s/new/b.c",
    ]
    assert sorted(local.scan(context, "vendor/v", top).entries) == ["v.c"]


def test_a_project_that_is_its_own_source_does_not_take_in_its_output(project):
    cli = support.Cli(
        write(project, {"recipe.yaml": recipe("s", COPY_ALL, "{path: .}")}),
        support.new_store(project / "st"),
    )
    first = cli.build(".", "--arch", "aarch64")
    cli("lock", ".")
    write(project, {"build/CMakeCache.txt": "", "build/x.o": ""})
    assert cli.build(".", "--arch", "aarch64", "--out", ".")["cached"]
    assert cli.build(".", "--arch", "aarch64") == first | {"cached": True}


def test_a_tilde_is_the_home_folder(cli, project, tmp_path):
    write(project, {"recipe.yaml": recipe("s", COPY_ALL, "{path: ~/code}")})
    assert files_of(cli, env={"HOME": str(write(tmp_path / "home", {"code/a": "1"}))}) == {"a": "1"}
    write(project, {"recipe.yaml": recipe("s", COPY_ALL, "{path: ~no-such-user/code}")})
    assert "there is nothing at ~no-such-user/code" in cli("build", ".", status=2).stderr


def test_a_dangling_link_in_a_source_does_not_spoil_the_bundle(cli, project):
    write(project, {"recipe.yaml": recipe("s", "bundle: {share/: $(sources.s)/a}"), "src/a": "1"})
    (project / "src/compile_commands.json").symlink_to("/nowhere/compile_commands.json")
    assert files_of(cli) == {"a": "1"}


def test_git_with_submodules_two_deep_is_locked_and_cached(cli, project, tmp_path):
    deepest = repository(tmp_path / "deepest", {"c": "3"})
    middle = repository(tmp_path / "middle", {"b": "2"}, {"in": deepest})
    top = repository(tmp_path / "top", {"a": "1\n"}, {"wanted": middle, "other": deepest})
    source = f"{{git: 'file://{top}', tag: v$(version), submodules: wanted}}"
    write(project, {"recipe.yaml": recipe("s", COPY_ALL, source)})
    write(tmp_path, {"config": "[core]\nautocrlf = true\n"})
    found = files_of(cli, env={"GIT_CONFIG_GLOBAL": str(tmp_path / "config")})
    assert {name for name in found if ".gitmodules" not in name} == {"a", "wanted/b", "wanted/in/c"}
    assert (tmp_path / "unpacked/share/a").read_bytes() == b"1\n"
    assert list(json.loads((project / "buildctl.lock").read_text())["git"].values()) == [
        git(top, "rev-parse", "HEAD")
    ]
    git(write(top, {"a": "moved"}), "commit", "--all", "--message=Move")
    git(top, "tag", "--force", "v1")
    shutil.rmtree(cli.store / "results")
    assert files_of(cli, "--offline")["a"] == "1\n"
    cli("lock", ".", "--update")
    assert files_of(cli)["a"] == "moved"


def test_git_by_a_short_commit_and_with_a_wrong_tag(cli, project, tmp_path):
    top = repository(tmp_path / "top", {"a": "first"})
    first = git(top, "rev-parse", "--short=8", "HEAD")
    git(write(top, {"a": "second"}), "commit", "--all", "--message=Second")
    write(project, {"recipe.yaml": recipe("s", COPY_ALL, f"{{git: ../top, commit: {first}}}")})
    assert files_of(cli) == {"a": "first"}
    write(project, {"recipe.yaml": recipe("s", COPY_ALL, "{git: ../top, tag: v9}")})
    assert "has no tag or branch `v9`" in cli("build", ".", status=2).stderr


@pytest.mark.parametrize("kind", ["git", "pypi"])
def test_a_private_authority_is_trusted_by_any_usual_variable(
    cli, project, tmp_path, monkeypatch, kind
):
    monkeypatch.delenv("GIT_SSL_CAINFO", raising=False)
    keys = company.make_authority(tmp_path / "keys")
    authority = keys / "authority/ca.pem"
    top = repository(tmp_path / "top", {"a": "1"})
    answers = {
        "/top/info/refs": f"{git(top, 'rev-parse', 'HEAD')}\trefs/tags/v1\n".encode(),
        "/tiny/": f'<a href="tiny-1.0.tar.gz#sha256={"1" * 64}">tiny</a>'.encode(),
    }

    def answer(path):
        return answers.get(path.partition("?")[0])

    with company.serving(keys, answer, needs_login=False) as address:
        sources = {"git": f"{{git: '{address}/top', tag: v1}}", "pypi": "{pypi: tiny==1.0}"}
        write(project, {"recipe.yaml": recipe("s", COPY_ALL, sources[kind])})
        lock = partial(cli, "lock", "--arch=aarch64", "--update")
        settings = {"PIP_INDEX_URL": address, "PIP_CONFIG_FILE": os.devnull}
        assert "certificate" in lock(env=settings, status=3).stderr
        lock(env=settings | {"CONDA_SSL_VERIFY": str(authority)})
        assert json.loads((project / "buildctl.lock").read_text())[kind]
        if kind == "git":
            write(tmp_path, {"config": f"[http]\nsslCAInfo = {authority}\n"})
            lock(env={"GIT_CONFIG_GLOBAL": str(tmp_path / "config")})


def test_an_sdist_comes_through_the_users_own_index(cli, project, tmp_path):
    sdist = tmp_path / "index/tiny/tiny-1.0.tar.gz"
    write(
        tmp_path,
        {
            "index/tiny/index.html": '<a href="tiny-1.0.tar.gz">tiny-1.0.tar.gz</a>',
            "t/a": os.urandom(4).hex(),
        },
    )
    with tarfile.open(sdist, "w:gz") as made:
        made.add(tmp_path / "t", "tiny-1.0")
    write(project, {"recipe.yaml": recipe("s", COPY_ALL, "{pypi: tiny==1.0}")})

    class Private(SimpleHTTPRequestHandler):
        def do_GET(self):
            is_known = (
                self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:s3cret').decode()}"
            )
            if is_known:
                super().do_GET()
            else:
                self.send_error(401)

    with support.serving(partial(Private, directory=tmp_path / "index")) as address:
        settings = {
            "PIP_INDEX_URL": address.replace("//", "//me:wr0ng@"),
            "PIP_CONFIG_FILE": os.devnull,
        }
        said = cli("build", ".", env=settings, status=3).stderr
        assert "401" in said and "wr0ng" not in said
        settings["PIP_INDEX_URL"] = address.replace("//", "//me:s3cret@")
        assert list(files_of(cli, env=settings)) == ["a"]
        write(project, {"other.yaml": recipe("s", COPY_ALL, "{pypi: tiny==2.0}")})
        assert "does not have" in cli("build", "other.yaml", env=settings, status=2).stderr
    lock = (project / "buildctl.lock").read_text()
    assert digests.of_file(sdist) in lock and "127.0.0.1" not in lock and "s3cret" not in lock


@pytest.mark.parametrize(
    "patch", [PATCH, PATCH.replace("\n", "\r\n"), PATCH.rstrip()], ids=["clean", "crlf", "cut"]
)
def test_patches_apply_to_a_given_source_unless_it_has_them(cli, project, tmp_path, patch):
    pinned = f"{{url: 'https://example.com/s.tgz', sha256: {'1' * 64}, patches: fix.patch}}"
    write(project, {"recipe.yaml": recipe("s", COPY_ALL, pinned), "fix.patch": patch.encode()})
    write(
        tmp_path,
        {"old/a.txt": "one\ntwo\n", "new/a.txt": "one\nbetween\ntwo\n", "odd/a.txt": "three\n"},
    )
    subprocess.run(["tar", "czf", "old.tar.gz", "old"], cwd=tmp_path, check=True)
    for given in ("old", "new", "old.tar.gz"):
        assert files_of(cli, "--source", f"s={tmp_path / given}") == {
            "a.txt": "one\nbetween\ntwo\n"
        }
    assert (tmp_path / "old/a.txt").read_text() == "one\ntwo\n"
    (bundle,) = project.glob("dist/*.zst")
    assert str(tmp_path) not in cli("inspect", bundle, "--json").stdout
    assert (
        str(tmp_path / "old.tar.gz")
        in bundle.with_name(f"{bundle.name}.provenance.json").read_text()
    )
    said = cli("build", ".", "--source", f"s={tmp_path / 'odd'}", status=1).stderr
    assert "recipe.yaml:5: the patch fix.patch does not apply" in said
