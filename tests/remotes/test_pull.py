"""Choosing a bundle, and not believing the index."""

import json
import shutil

import pytest

from buildctl.core import digests
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.remotes import selection
from buildctl.remotes.connect import connect
from buildctl.remotes.index import IndexRecord
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from tests import support

SAMPLE = support.ROOT / "tests/remotes/format-1"


def entry(version, platform="linux-aarch64", revision=0, **options):
    system, _, arch = platform.partition("-") if "-" in platform else ("linux", "", "aarch64")
    variant = "-".join(f"{name}_{value}" for name, value in options.items())
    return IndexRecord(
        format=1, name="a", version=version, revision=revision, platform=platform, os=system, arch=arch,
        options={"logging": "false"} | options, chosen=list(options), variant=variant,
        sha256=digests.of_data([version, platform, revision, options]), size=1,
    )  # fmt: skip


ENTRIES = [
    entry("1.9"),
    entry("1.10"),
    entry("1.10", revision=2),
    entry("1.10rc1"),
    entry("1.10", logging="true"),
    entry("1.11", "board"),
    entry("1.9", "linux-x86_64"),
    entry("2.0", "android-aarch64", soc="SM8650"),
]


@pytest.mark.parametrize(
    ("wish", "title"),
    [
        ({"arch": "aarch64"}, "a-1.10-r2-linux-aarch64"),
        ({"arch": "x86_64"}, "a-1.9-linux-x86_64"),
        ({"arch": "aarch64", "version": "1.9"}, "a-1.9-linux-aarch64"),
        ({"version": "1.10-r0"}, "a-1.10-linux-aarch64"),
        ({"platform": "board"}, "a-1.11-board"),
        ({"options": {"logging": "ON"}}, "a-1.10-linux-aarch64-logging_true"),
        ({"arch": "aarch64", "options": {"logging": "no"}}, "a-1.10-r2-linux-aarch64"),
        ({"os": "android", "options": {"soc": "SM8650"}}, "a-2.0-android-aarch64-soc_SM8650"),
        ({"digest": ENTRIES[-1].sha256}, "a-2.0-android-aarch64-soc_SM8650"),
    ],
)
def test_choice(wish, title):
    assert selection.choose(ENTRIES, selection.BundleQuery(**wish), "URL").title == title


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({}, "several platforms"),
        ({"os": "android"}, "-o soc=VALUE"),
        ({"version": "3"}, r"(?s)no a for --version 3.*a-1.9-linux-x86_64"),
        ({"options": {"loging": "true"}}, "no a for -o loging=true"),
    ],
)
def test_nothing_is_guessed(wish, message):
    with pytest.raises(UsageError, match=message):
        selection.choose(ENTRIES, selection.BundleQuery(**wish), "URL")


def test_several_platforms_a_digest_and_a_misspelt_name(make, tmp_path, out):
    url = (tmp_path / "a remote").as_uri()
    old, *_ = publish([make(version="0.9"), make(), make(platform="linux-x86_64")], to=url)
    assert len(pull("sample", remote=url, platforms=["Linux-arm64", "linux-x86_64"], out=out)) == 2
    assert (
        pull("sample", remote=url, digest=f"sha256:{old.sha256.upper()}", out=out)[0].version
        == "0.9"
    )
    with pytest.raises(UsageError, match="did you mean `sample`"):
        pull("sampel", remote=url, out=out)
    with pytest.raises(UsageError, match="no bundle named"):
        pull("", remote=url, out=out)
    with pytest.raises(UsageError, match="not a sha256"):
        pull("sample", remote=url, digest="", out=out)
    with pytest.raises(UsageError, match="not a recipe's name"):
        pull("../sample", remote=url, out=out)


def test_the_stored_sample_of_format_1_is_read(out):
    [listed] = published(SAMPLE)
    [pulled] = pull(
        "sample", remote=SAMPLE, options={"soc": "SM8650"}, key=SAMPLE / "release.pub", out=out
    )
    assert pulled.sha256 == listed.sha256
    assert len(list(out.iterdir())) == 3


@pytest.mark.parametrize("field", ["name", "version", "platform", "variant", "sha256"])
@pytest.mark.parametrize("text", ["../../../escaped", "/escaped", "x\x1b[2J", "x\n"])
def test_names_in_an_index_never_lead_out(tmp_path, out, field, text):
    remote = shutil.copytree(SAMPLE, tmp_path / "remote")
    [record] = remote.glob("index/*/*")
    record.write_text(json.dumps(json.loads(record.read_text()) | {field: text}))
    with pytest.raises(BuildctlError, match=rf"index record .* is damaged.*\$.{field}"):
        pull("sample", remote=remote, options={"soc": "SM8650"}, out=out)
    assert [path.name for path in tmp_path.iterdir()] == ["remote"]


def test_an_index_cannot_pass_off_an_old_signed_bundle_as_a_new_one(make, keys, tmp_path, out):
    remote = tmp_path / "remote"
    publish([make()], to=remote, key=keys.private)
    for path in [*remote.glob("index/*/*"), *remote.glob("bundles/*/*.zst")]:
        path.with_name(path.name.replace("1.0", "2.0")).write_bytes(
            path.read_bytes().replace(b'"1.0"', b'"2.0"')
            if path.suffix == ".json"
            else path.read_bytes()
        )
    with pytest.raises(BuildctlError, match="not what its index record says"):
        pull("sample", remote=remote, key=keys.public, out=out)
    assert not list(out.iterdir())


def test_a_damaged_provenance_is_refused_and_repaired(make, tmp_path, out):
    remote, bundle = tmp_path / "remote", make()
    publish([bundle], to=remote)
    next(remote.rglob("*.provenance.json")).write_text("{}")
    with pytest.raises(BuildctlError, match="damaged the provenance"):
        pull("sample", remote=remote, out=out)
    publish([bundle], to=remote)
    assert pull("sample", remote=remote, out=out)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "s3:/bucket",
        "s3://",
        "s3://bucket/../x",
        "oci://host:99999/x",
        "me:secret@host/x",
        "example.com/team",
        "ftp://me:secret@host/x",
        "oci://me:secret@host",
        "oci://me:secret@host/a:tag",
    ],
)
def test_a_wrong_url_is_a_usage_error(url):
    with pytest.raises(UsageError) as error:
        connect(url)
    assert "secret" not in str(error.value)
