"""These tests check that archives from others write nothing outside their folder."""

import io
import tarfile
import zipfile

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from buildctl.bundle import archive
from buildctl.core import archives, files
from buildctl.core.errors import BuildctlError
from tests import support


def member(name, kind=tarfile.REGTYPE, link="", mode=0o644):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.mode = kind, link, mode
    return info


def tar(path, *members):
    with tarfile.open(path, "w:gz") as made:
        for info in members:
            made.addfile(info, io.BytesIO())
    return path


@pytest.mark.parametrize(
    "members",
    [
        [member("../out")],
        [member("a/../../out")],
        [member("/tmp/buildctl-out")],
        [member("up", tarfile.SYMTYPE, ".."), member("up/out")],
        [member("up", tarfile.SYMTYPE, "/etc")],
        [member("a/here", tarfile.SYMTYPE, ".."), member("a/b", tarfile.SYMTYPE, "here/..")],
        [member("hard", tarfile.LNKTYPE, "../secret")],
        [member("null", tarfile.CHRTYPE)],
        [member("pipe", tarfile.FIFOTYPE)],
        [member("/".join("d" * 200))],
    ],
)
def test_what_leads_out_is_refused(tmp_path, members):
    (tmp_path / "secret").write_text("kept")
    with pytest.raises(BuildctlError, match="refused to unpack"):
        archives.unpack(tar(tmp_path / "a.tgz", *members), tmp_path / "in")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tgz", "in", "secret"]
    assert not any(path.is_symlink() for path in files.walk(tmp_path / "in"))


def test_a_huge_expansion_is_refused_before_it_is_written(tmp_path):
    header = member("zeros")
    header.size = 5 << 30
    (tmp_path / "bomb.tar.zst").write_bytes(zstandard.compress(header.tobuf() + bytes(1 << 20)))
    with pytest.raises(BuildctlError, match="unpacks to more than 2 GiB"):
        archives.unpack(tmp_path / "bomb.tar.zst", tmp_path / "in")
    assert not files.walk(tmp_path / "in")


def test_links_and_modes_are_kept_from_tar_and_zip(tmp_path):
    tar(
        tmp_path / "a.tgz",
        member("top/run", mode=0o4700),
        member("top/alias", tarfile.SYMTYPE, "run"),
    )
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as made:
        for name, mode, content in (("top/run", 0o100755, ""), ("top/alias", 0o120777, "run")):
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            made.writestr(info, content)
    for kind in ("tgz", "zip"):
        archives.unpack_top(tmp_path / f"a.{kind}", tmp_path / kind)
        assert (tmp_path / kind / "run").stat().st_mode & 0o7777 == 0o755
        assert str((tmp_path / kind / "alias").readlink()) == "run"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    return support.make_bundle(
        support.write(folder / "tree", {"bin/a": "#!/bin/sh\n", "share/b": "text"}), folder
    )


@given(st.data())
def test_a_damaged_bundle_never_verifies_as_another(bundle, data):
    content = bytearray(bundle.read_bytes())
    position = data.draw(st.integers(0, len(content) - 1))
    content[position] ^= 1 << data.draw(st.integers(0, 7))
    damaged = bundle.with_name("damaged.tar.zst")
    damaged.write_bytes(content[: data.draw(st.sampled_from([len(content), position]))])
    try:
        # Some bits of a zstd frame, such as those of its window size, do not bear on the content.
        assert archive.verify(damaged) == archive.read_manifest(bundle)
    except BuildctlError as error:
        assert error.remedy


@pytest.mark.parametrize(
    ("others", "prefix"), [([], ""), ([member("README")], "top/")], ids=["one top", "two tops"]
)
def test_only_what_matches_is_unpacked(tmp_path, others, prefix):
    link = member("top/lib/same.so", tarfile.LNKTYPE, "top/doc/first")
    path = tar(tmp_path / "a.tgz", member("top/doc/first"), member("top/lib/a/b.so"), link, *others)
    archives.unpack_top(path, tmp_path / "some", [f"{prefix}lib/*"])
    assert files.names(tmp_path / "some") == [f"{prefix}lib/a/b.so", f"{prefix}lib/same.so"]
    archives.unpack_top(path, tmp_path / "none", ["absent"])
    assert not list((tmp_path / "none").iterdir())
