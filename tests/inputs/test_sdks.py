"""These tests find, check, hash and download a made-up vendor's SDK."""

import hashlib
import os
import shutil
import time
import zipfile

import pytest
from msgspec.structs import replace

from buildctl.core import digests
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.inputs import sdks
from buildctl.recipe import sdk
from tests import support

DESCRIPTION = """
    schema: 1
    title: Acme NPU SDK
    get: https://example.com/acme
    variables: [ACME_ROOT]
    folders: [~/acme/*]
    version: {files: [VERSION], pattern: 'release (\\S+)'}
    files: [include/acme.h]
    redistributable: [include/*]
    link-only: [stubs/*.so]
"""


@pytest.fixture(autouse=True)
def home(tmp_path, project, monkeypatch):
    support.write(project, {"toolchains/sdks/acme.yaml": DESCRIPTION})
    for name in sdk.described(project):
        for variable in [*sdk.load(name, project).variables, "ANDROID_HOME", "ANDROID_SDK_ROOT"]:
            monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def acme(folder, version="2.0"):
    parts = {
        "include/acme.h": "header",
        "lib/libacme.so": "library",
        "stubs/libgpu.so": "stub",
        "empty": "",
    }
    return support.write(folder, parts | {"VERSION": f"release {version}\n"})


def locate(context, wanted="*", path=None, **keywords):
    given = {"acme": path} if path else {}
    return sdks.locate(context, [("acme", wanted)], given, **keywords)["acme"]


def test_the_flag_goes_before_the_variable_and_that_before_the_usual_folders(
    context, tmp_path, home, monkeypatch
):
    usual = acme(home / "acme/2.0")
    assert locate(context).path == usual
    monkeypatch.setenv("ACME_ROOT", str(acme(tmp_path / "named")))
    assert locate(context).path == tmp_path / "named"
    assert locate(context, path=acme(tmp_path / "given")).path == tmp_path / "given"


@pytest.mark.parametrize(
    ("wanted", "chosen"), [("*", "2.10"), ("<2.10", "2.9"), ("1", "1.5"), ("2.9", "2.9")]
)
def test_the_newest_fitting_version_in_the_usual_folders_is_taken(context, home, wanted, chosen):
    for version in ("1.5", "2.9", "2.10"):
        acme(home / "acme" / version, version)
    assert locate(context, wanted).pin.version == chosen


def test_a_named_sdk_of_the_wrong_version_is_refused_though_another_would_do(
    context, tmp_path, home, monkeypatch
):
    acme(home / "acme/3", "3.0")
    monkeypatch.setenv("ACME_ROOT", str(acme(tmp_path / "old", "1.0")))
    with pytest.raises(
        MissingError, match=r"old \(from \$ACME_ROOT\) is version 1.0, and .* wants >=2"
    ):
        locate(context, ">=2")


def test_every_range_must_hold(context, tmp_path):
    with pytest.raises(MissingError, match="wants <2"):
        sdks.locate(context, [("acme", ">=1"), ("acme", "<2")], {"acme": acme(tmp_path / "sdk")})


@pytest.mark.parametrize(
    ("written", "fits"),
    [
        ("8.2.RC1", True),
        ("8.2.RC1.alpha002", True),
        ("8.5.0", True),
        ("8.1.RC1", False),
        ("8.0.0", False),
    ],
)
def test_cann_versions(context, tmp_path, written, fits):
    info = f"package_name=x\r\ninnerversion=V100R001C22\r\nversion={written}\r\n"
    given = {
        "cann": support.write(
            tmp_path / "cann", {"aarch64-linux/ascend_toolkit_install.info": info}
        )
    }
    (found,) = [
        each
        for each in sdks.available(context, given, [("cann", ">=8.2.RC1")])
        if each.name == "cann"
    ]
    assert bool(found.path) == fits


def test_all_that_is_missing_is_named_at_once(context):
    with pytest.raises(MissingError) as raised:
        sdks.locate(context, [("acme", ">=2"), ("qnn", ">=2.37"), ("clml", "*")], {})
    for text in (
        "acme, qnn, clml",
        "ACME_ROOT",
        "QNN_SDK_ROOT",
        "ADRENO_OPENCL",
        "https://example.com/acme",
    ):
        assert text in str(raised.value)


def test_a_wrong_folder_is_explained(context, tmp_path):
    inner = acme(tmp_path / "outer/2.0")
    for path, fault in [
        (tmp_path / "nowhere", "does not exist"),
        (inner / "VERSION", "is a file; unpack it first"),
        (inner.parent, f"lacks include/acme.h, a version in VERSION (did you mean {inner}?)"),
    ]:
        with pytest.raises(MissingError) as raised:
            locate(context, path=path)
        assert fault in str(raised.value)


def test_wrong_names_and_ranges_are_usage_errors_before_anything_is_missing(context, tmp_path):
    with pytest.raises(UsageError, match="did you mean `qnn`"):
        sdks.locate(context, [("acme", "*")], {"qn": tmp_path})
    with pytest.raises(UsageError, match="not a range"):
        locate(context, "newest")


@pytest.mark.parametrize(
    ("old", "new"), [("(\\S+)", "(\\S+"), ("(\\S+)", "\\S+"), ("[include/acme.h]", "[/usr]")]
)
def test_a_wrong_description_is_refused_with_its_line(context, project, old, new):
    support.write(project, {"toolchains/sdks/acme.yaml": DESCRIPTION.replace(old, new)})
    with pytest.raises(UsageError, match=r"acme.yaml:\d"):
        locate(context)


def test_the_pin_follows_content_and_not_place(context, tmp_path):
    first = locate(context, path=acme(tmp_path / "here")).pin
    moved = (tmp_path / "here").rename(tmp_path / "über there")
    assert locate(context, path=moved).pin == first
    (moved / "include/acme.h").write_text("HEADER")
    assert locate(context, path=moved).pin != first


@pytest.mark.parametrize("relative", [True, False])
def test_a_folder_of_links_counts_with_what_they_lead_to(context, tmp_path, relative):
    real = acme(tmp_path / "toolkit/2.0")
    latest = tmp_path / "toolkit/latest"
    latest.mkdir()
    for part in real.iterdir():
        (latest / part.name).symlink_to(os.path.relpath(part, latest) if relative else part)
    before = locate(context, path=latest)
    assert real / "include" in before.beside
    (real / "include/acme.h").write_text("edited")
    assert locate(context, path=latest).pin != before.pin


def test_an_edit_since_it_was_located_is_noticed(context, tmp_path):
    found = locate(context, path=acme(tmp_path / "sdk"))
    assert sdks.is_unchanged(context, found)
    (found.path / "include/acme.h").write_text("HEADER")
    assert not sdks.is_unchanged(context, found)


def test_an_unchanged_sdk_is_not_read_again(context, tmp_path, monkeypatch):
    folder = acme(tmp_path / "sdk")
    later = time.time_ns() + 10**10
    monkeypatch.setattr(time, "time_ns", lambda: later)
    first = locate(context, path=folder)
    monkeypatch.setattr(digests, "of_file", lambda path: pytest.fail(f"{path} was read again"))
    assert locate(context, path=folder) == first


def test_files_are_restricted_unless_the_description_frees_them(context, tmp_path):
    found = locate(context, path=acme(tmp_path / "sdk"))
    restricted = {digests.of_bytes(content) for content in (b"library", b"stub", b"release 2.0\n")}
    assert sdks.restricted_digests(context, found) == restricted
    assert sdks.forbidden_digests(context, found) == {digests.of_bytes(b"stub")}


class TestDownload:
    @pytest.fixture(autouse=True)
    def served(self, tmp_path, project):
        folder = acme(tmp_path / "packed/acme-2.0")
        (folder / "include/acme.h").chmod(0o755)
        self.archive = tmp_path / "packed/acme.zip"
        with zipfile.ZipFile(self.archive, "w") as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(folder.parent))
            link = zipfile.ZipInfo("acme-2.0/lib/libacme.so.2")
            link.external_attr = 0o120777 << 16
            archive.writestr(link, "libacme.so")
        sha256 = hashlib.sha256(self.archive.read_bytes()).hexdigest()
        with support.serving(self.archive.parent) as address:
            origin = f"url: '{address}/acme.zip', sha256: {sha256}"
            download = f"{{version: 2.0, {origin}, terms: https://example.com/eula}}"
            text = f"{DESCRIPTION}    downloads:\n      {os.uname().machine}: {download}\n"
            support.write(project, {"toolchains/sdks/acme.yaml": text})
            yield

    def test_needs_the_licence_accepted(self, context, store):
        with pytest.raises(
            MissingError, match=r"read https://example.com/eula, and add --accept-license acme"
        ):
            locate(context)
        assert not (store / "sdks").exists()

    def test_keeps_links_and_modes_and_happens_once(self, context):
        found = locate(context, accepted=["acme"])
        assert (found.path / "lib/libacme.so.2").is_symlink()
        assert os.access(found.path / "include/acme.h", os.X_OK)
        self.archive.unlink()
        assert locate(replace(context, offline=True)) == found

    def test_acceptance_is_remembered_and_a_damaged_copy_replaced(self, context):
        found = locate(context, accepted=["acme"])
        shutil.rmtree(found.path / "include")
        assert locate(context) == found

    def test_the_variable_accepts_too(self, context, monkeypatch):
        monkeypatch.setenv("BUILDCTL_ACCEPT_LICENSES", "ndk,acme")
        assert locate(context).pin.version == "2.0"

    def test_does_not_start_while_something_else_is_missing(self, context, store):
        with pytest.raises(MissingError, match="missing SDK: clml"):
            sdks.locate(context, [("acme", "*"), ("clml", "*")], {}, accepted=["acme"])
        assert not (store / "sdks").exists()

    def test_is_not_offered_in_a_version_that_will_not_do(self, context):
        with pytest.raises(MissingError) as raised:
            locate(context, ">=3", accepted=["acme"])
        assert "--accept-license" not in str(raised.value)

    def test_refuses_other_bytes(self, context, store):
        self.archive.write_bytes(self.archive.read_bytes() + b"x")
        with pytest.raises(BuildctlError, match="sha256"):
            locate(context, accepted=["acme"])
        assert not list((store / "sdks").iterdir())

    def test_is_forbidden_offline(self, context):
        with pytest.raises(MissingError, match="--offline"):
            locate(replace(context, offline=True), accepted=["acme"])


def test_doctor_shows_what_is_there_and_how_to_get_the_rest(cli, home, tmp_path):
    acme(home / "acme/2.0")
    old = {
        "source.properties": "Pkg.Revision = 25.2.9519653",
        "build/cmake/android.toolchain.cmake": "",
        "toolchains/llvm/prebuilt/linux-x86_64/bin/clang": "",
    }
    arguments = ("doctor", "--sdk", f"ndk={support.write(tmp_path / 'ndk', old)}")
    shown = cli(*arguments).stdout
    assert f"Acme NPU SDK 2.0 at {home}/acme/2.0" in shown
    assert "is version 25.2.9519653" in shown
    assert "set ADRENO_OPENCL to its folder" in shown
    found = {each["name"]: each["version"] for each in cli.json(*arguments)["sdks"]}
    assert (found["acme"], found["ndk"]) == ("2.0", "")
