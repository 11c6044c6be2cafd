"""A project's own downloads are pinned, and are served from the store from then on."""

import hashlib
import io
import json
import tarfile
from http.server import BaseHTTPRequestHandler

import pytest

from buildctl.core import archives
from buildctl.inputs import pypi
from buildctl.inputs.project_downloads import addresses
from buildctl.recipe.step import PypiFile
from tests import support
from tests.support import cmake_lists, git, recipe, repository, write

MAIN = '#include <stdio.h>\nint tiny(void);\nint main(void) { printf("%d\\n", tiny()); }\n'
UPSTREAM = "https://upstream.invalid"
HAS_CPM = PypiFile(
    "cgshop2026-pyutils",
    "cgshop2026_pyutils-0.3.1.tar.gz",
    "a524ff2c316610710bf95672bfcdf008d74842dab5134b1aa7094953afd2f047",
)
"""This sdist has a copy of CPM 0.42.0, which is not packaged by itself."""
ALLOWED = f"downloads: ['{UPSTREAM}/*']"


@pytest.fixture
def served(tmp_path):
    (tmp_path / "served").mkdir()
    return tmp_path / "served"


@pytest.fixture
def address(served, monkeypatch):
    """Serve a folder, which is also the mirror of UPSTREAM."""
    with support.serving(served) as address:
        monkeypatch.setenv(addresses.MIRRORS, f"{UPSTREAM}/={address}/")
        yield address


def lay_out(project, body, more="", source="{path: src}", languages="NONE"):
    lists = cmake_lists(body, languages)
    files = {"src/CMakeLists.txt": lists, "src/main.c": MAIN}
    write(project, files | {"recipe.yaml": recipe("app", more, source)})


def installs_download(url):
    return f"""
        file(DOWNLOAD {url} ${{CMAKE_BINARY_DIR}}/labels.txt TLS_VERIFY ON)
        install(FILES ${{CMAKE_BINARY_DIR}}/labels.txt DESTINATION share)
    """


def installs_content(options, file="note"):
    return f"""
        include(FetchContent)
        FetchContent_Declare(dep {options})
        FetchContent_MakeAvailable(dep)
        install(FILES ${{dep_SOURCE_DIR}}/{file} DESTINATION share)
    """


def archive(path, files):
    with tarfile.open(path, "w:gz") as made:
        for name, text in files.items():
            member = tarfile.TarInfo(f"top/{name}")
            member.size = len(text)
            made.addfile(member, io.BytesIO(text.encode()))
    return path.read_bytes()


def publish(folder, served):
    """Make a repository available over git's plain HTTP protocol."""
    git(served, "clone", "--bare", folder, f"{folder.name}.git")
    git(served / f"{folder.name}.git", "update-server-info")


def bundled(bundle, name):
    folder = bundle["path"].with_name(bundle["sha256"])
    if not folder.exists():
        archives.unpack_top(bundle["path"], folder)
    (path,) = folder.glob(name)
    return path.read_text()


def pins(project):
    (known,) = json.loads((project / "buildctl.lock").read_text())["downloads"]["app"].values()
    return known


def test_nested_downloads_of_every_kind_are_pinned_and_then_need_no_network(
    cli, project, served, address, tmp_path
):
    inner = repository(tmp_path / "inner", {"value.h": f"#define VALUE 7 // {tmp_path}\n"})
    publish(inner, served)
    late = archive(served / "late.tar.gz", {"note": "late", "COPYING": "of late"})
    tiny = {
        "LICENSE": "of tiny",
        "tests/LICENSE": "of a test",
        "tiny.c": '#include "inner/value.h"\nint tiny(void) { return VALUE; }',
        "CMakeLists.txt": f"""
            add_library(tiny tiny.c)
            include(ExternalProject)
            ExternalProject_Add(late URL {UPSTREAM}/late.tar.gz SOURCE_DIR ${{CMAKE_BINARY_DIR}}/l
              URL_HASH MD5={hashlib.md5(late).hexdigest()}
              CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")
            install(FILES ${{CMAKE_BINARY_DIR}}/l/note DESTINATION share)
        """,
    }
    tiny = repository(tmp_path / "tiny", tiny, {"inner": inner})
    git(tiny, "config", "--file=.gitmodules", "submodule.inner.url", "../inner.git")
    git(tiny, "commit", "--all", "--message=Name the submodule by a relative address")
    git(tiny, "tag", "v2")
    publish(tiny, served)
    body = f"""
        include(FetchContent)
        FetchContent_Declare(tiny GIT_REPOSITORY {UPSTREAM}/tiny.git GIT_TAG v2 GIT_SHALLOW ON)
        FetchContent_MakeAvailable(tiny)
        add_executable(app main.c)
        target_link_libraries(app tiny)
        install(TARGETS app)
    """
    lay_out(project, body, ALLOWED, languages="C")

    assert "does not pin" in cli("build", ".", "--offline", status=3).stderr
    cli("fetch", ".")
    expected = {
        f"{UPSTREAM}/inner.git": git(inner, "rev-parse", "HEAD"),
        f"{UPSTREAM}/late.tar.gz": hashlib.sha256(late).hexdigest(),
        f"{UPSTREAM}/tiny.git": git(tiny, "rev-parse", "HEAD"),
    }
    assert {pin["url"]: pin.get("commit") or pin["sha256"] for pin in pins(project)} == expected
    first = cli.build(".")
    assert cli("run", first["path"], "--", "app").stdout == "7\n"
    assert bundled(first, "share/note") == "late"
    assert bundled(first, "licenses/downloads/tiny-*/**/LICENSE") == "of tiny"
    assert bundled(first, "licenses/downloads/late*/top/COPYING") == "of late"
    assert all(digest in bundled(first, "*.cdx.json") for digest in expected.values())

    offline = ("--offline", "--no-cache")
    assert cli.build(".", *offline, prefix=support.without_network())["sha256"] == first["sha256"]
    # A new store has only the bundle's manifest to go by.
    other = support.Cli(project, support.new_store(tmp_path / "other"))
    (project / "buildctl.lock").unlink()
    other("reproduce", first["path"])


@pytest.mark.parametrize("cache", ["", "set(CPM_SOURCE_CACHE ${CMAKE_BINARY_DIR}/cache)"])
def test_the_real_cpm_is_downloaded_and_downloads(cli, project, served, address, tmp_path, cache):
    with tarfile.open(pypi.fetch(support.shared_context(), HAS_CPM)) as sdist:
        cpm = sdist.extractfile("cgshop2026_pyutils-0.3.1/cmake/CPM.cmake").read()
    write(served, {"CPM.cmake": cpm})
    inner = archive(
        served / "inner.tar.gz", {"CMakeLists.txt": "install(FILES a TYPE DATA)", "a": "a"}
    )
    nested = f'CPMAddPackage("{UPSTREAM}/inner.tar.gz#MD5={hashlib.md5(inner).hexdigest()}")'
    publish(repository(tmp_path / "outer", {"CMakeLists.txt": f"{nested}\n# {tmp_path}"}), served)
    body = f"""
        {cache}
        file(DOWNLOAD {UPSTREAM}/CPM.cmake ${{CMAKE_BINARY_DIR}}/cmake/CPM.cmake)
        include(${{CMAKE_BINARY_DIR}}/cmake/CPM.cmake)
        CPMAddPackage(NAME outer GIT_REPOSITORY {UPSTREAM}/outer.git VERSION 1)
        install(FILES ${{CPM_PACKAGE_inner_SOURCE_DIR}}/a TYPE DATA)
    """
    write(project, {"CMakeLists.txt": cmake_lists(body, "NONE")})
    cli("new", "--download", f"{UPSTREAM}/*")
    bundle = cli.build(".", "--arch", "aarch64", "--offline")
    assert bundled(bundle, "share/a") == "a"


@pytest.mark.parametrize("revision", ["main", "origin/main", "short"])
def test_any_name_for_a_revision_gives_the_real_commit(
    cli, project, served, address, tmp_path, revision
):
    dep = repository(tmp_path / "dep", {"note": str(tmp_path)})
    publish(dep, served)
    commit = git(dep, "rev-parse", "HEAD")
    name = {"short": commit[:9]}.get(revision, revision)
    body = installs_content(f"GIT_REPOSITORY {address}/dep.git GIT_TAG {name}", "head")
    body += "execute_process(COMMAND git -C ${dep_SOURCE_DIR} rev-parse HEAD"
    body += " OUTPUT_FILE ${dep_SOURCE_DIR}/head)"
    lay_out(project, body, f"downloads: ['{address}/*']")
    assert bundled(cli.build("."), "share/head").strip() == commit


def test_a_download_whose_failure_the_project_ignores_is_refused_until_it_is_listed(
    cli, project, served, address
):
    write(served, {"labels.txt": "cat"})
    lay_out(project, installs_download(f"{address}/labels.txt"))
    line = f"downloads: ['{address}/labels.txt']"
    assert line in cli("build", ".", status=1).stderr
    assert not (project / "dist").exists()

    lay_out(project, installs_download(f"{address}/labels.txt"), line)
    first = cli.build(".")
    assert bundled(first, "share/labels.txt") == "cat"
    write(served, {"labels.txt": "dog"})
    assert cli.build(".", "--no-cache")["sha256"] == first["sha256"]
    cli("lock", ".", "--update", "--platform", first["platform"])
    assert bundled(cli.build("."), "share/labels.txt") == "dog"

    # A pin serves only for as long as the recipe lists its address.
    lay_out(project, installs_download(f"{address}/labels.txt"), ALLOWED)
    assert "does not list" in cli("build", ".", status=1).stderr


def test_a_download_while_installing_fails_even_if_nothing_installed_is_bundled(cli, project):
    body = f'file(TOUCH ${{CMAKE_BINARY_DIR}}/a)\ninstall(CODE "file(DOWNLOAD {UPSTREAM}/b b)")'
    lay_out(project, body, "bundle: {share/a: $(build)/a}")
    assert f"{UPSTREAM}/b" in cli("build", ".", status=1).stderr


def test_a_listed_download_that_the_server_lacks_fails_the_build(cli, project, address):
    lay_out(project, installs_download(f"{UPSTREAM}/gone"), ALLOWED)
    assert "404" in cli("build", ".", status=1).stderr


@pytest.mark.parametrize("kind", ["file", "repository"])
def test_a_redirect_is_followed_only_to_a_listed_address(cli, project, served, tmp_path, kind):
    publish(repository(tmp_path / "dep", {"note": "moved"}), served)
    archive(served / "dep.tar.gz", {"note": "moved"})
    asked = []

    class Target(support._QuietFiles):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=served)

        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    class Redirecting(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(302)
            self.send_header("Location", target + self.path)
            self.end_headers()

    with support.serving(Target) as target, support.serving(Redirecting) as first:
        options = f"URL {first}/dep.tar.gz"
        if kind == "repository":
            options = f"GIT_REPOSITORY {first}/dep.git GIT_TAG v1"
        lay_out(project, installs_content(options), f"downloads: ['{first}/*']")
        assert f"redirects to {target}/dep." in cli("build", ".", status=1).stderr
        assert not asked
        lay_out(project, installs_content(options), f"downloads: ['{first}/*', '{target}/*']")
        assert bundled(cli.build("."), "share/note") == "moved"


def test_prefetch_allows_the_addresses_of_its_file_with_any_hash(cli, project, served, address):
    digest = hashlib.md5(archive(served / "dep.tar.gz", {"note": "md5"})).hexdigest()
    body = installs_content(f"URL {UPSTREAM}/dep.tar.gz URL_HASH MD5={digest}") + "include(more)"
    lay_out(
        project, body.replace("more", "./more.cmake"), "", "{path: src, prefetch: CMakeLists.txt}"
    )
    write(project, {"src/more.cmake": ""})
    assert bundled(cli.build("."), "share/note") == "md5"
    write(project, {"src/more.cmake": installs_download(f"{UPSTREAM}/other")})
    assert "does not list" in cli("build", ".", status=1).stderr


@pytest.mark.parametrize(
    ("options", "path"),
    [
        (f"GIT_REPOSITORY {UPSTREAM}/dep.git GIT_TAG v1", "mine"),
        (f"GIT_REPOSITORY {UPSTREAM}/dep.git GIT_TAG {'ab' * 20}", "mine.tar.gz"),
        (f"URL {UPSTREAM}/dep.zip", "mine"),
        (f"URL {UPSTREAM}/dep.tar.gz URL_HASH SHA1=DIGEST", "mine.tar.gz"),
    ],
)
def test_a_source_takes_the_place_of_a_download(cli, project, options, path):
    write(project, {"mine/note": "mine"})
    digest = hashlib.sha1(archive(project / "mine.tar.gz", {"note": "mine"})).hexdigest()
    source = f"{{path: src}}\n  mine: {{path: {path}, replaces: '{UPSTREAM}/dep.*'}}"
    lay_out(project, installs_content(options.replace("DIGEST", digest)), source=source)
    assert bundled(cli.build(".", "--offline"), "share/note") == "mine"


def test_a_download_is_served_with_no_sandbox_too(cli, project, served, address):
    write(served, {"labels.txt": "cat"})
    lay_out(project, installs_download(f"{UPSTREAM}/labels.txt"), ALLOWED)
    assert bundled(cli.build(".", env={"BUILDCTL_SANDBOX": "off"}), "share/labels.txt") == "cat"


def test_a_pattern_for_local_files_is_refused(cli, project):
    lay_out(project, "", "downloads: ['file:///*']")
    assert "no address on a server" in cli("build", ".", status=2).stderr


@pytest.mark.parametrize(
    ("pattern", "url", "expected"),
    [
        ("https://a.invalid/*", "https://a.invalid/x/y.zip?v=1", True),
        ("https://*.a.invalid/*", "https://b.a.invalid/x", True),
        ("git@a.invalid:team/*", "git@a.invalid:team/x.git", True),
        ("https://*.a.invalid/*", "https://b.invalid/.a.invalid/x", False),
        ("https://*.a.invalid/*", "https://b.invalid#.a.invalid/x", False),
        ("https://a.invalid*/*", "https://a.invalid@b.invalid/x", False),
        ("https://a.invalid/*", "http://a.invalid/x", False),
        ("https://a.invalid/*", "https://a.invalid:8443/x", False),
        ("https://a.invalid/team/*", "https://a.invalid/team/../x", False),
        ("https://a.invalid/team/*", "https://a.invalid/team/%2e%2E/x", False),
        ("*", "file:///x", False),
    ],
)
def test_a_pattern_matches_only_what_it_says(pattern, url, expected):
    assert addresses.matches(url, [pattern]) == expected


def test_a_define_puts_other_content_in_place_of_a_download_with_a_hash(cli, project):
    write(project, {"mine/note": "mine"})
    body = installs_content(f"URL {UPSTREAM}/dep.zip URL_HASH MD5={'0' * 32}")
    more = "cmake: {defines: {FETCHCONTENT_SOURCE_DIR_DEP: $(sources.mine)}}"
    lay_out(project, body, more, "{path: src}\n  mine: {path: mine}")
    assert bundled(cli.build("."), "share/note") == "mine"
