"""These tests check which bundle `pull` chooses, and that it does not believe the index."""

import json
import shutil

import pytest

from buildctl.core.errors import BuildctlError, UsageError
from buildctl.remotes import versions
from buildctl.remotes.connect import connect
from buildctl.store.context import Context
from buildctl.store.store import Store
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from tests import support
from tests.remotes import samples

SAMPLE = support.ROOT / "tests/remotes/format-1"
BOARD = "schema: 1\nextends: linux-aarch64\n"
OPTIONS = {"logging": {"default": False}, "fast": {"default": True}, "label": {"default": "plain"}}
NEEDS_A_CHIP = OPTIONS | {"soc": {"values": ["SM8550", "SM8650"]}}
RELEASES = [
    {"version": "1.9"},
    {"version": "1.10"},
    {"version": "1.10", "revision": 2},
    {"version": "1.10rc1"},
    {"version": "1.10", "options": {"logging": "true"}},
    {"version": "1.10", "options": {"logging": "true", "fast": "false"}},
    {"version": "1.10", "options": {"label": "a b"}},
    {"version": "1.11-nightly.5"},
    {"version": "1.11", "platform": "board"},
    {"version": "1.9", "platform": "linux-x86_64"},
    {"name": "chip", "declared": NEEDS_A_CHIP, "options": {"soc": "SM8650"}},
    {"name": "early", "version": "2.0.0-rc.1"},
]


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """Return a folder to which all the releases were built and published."""
    folder = support.write(tmp_path_factory.mktemp("shelf"), {"toolchains/board.yaml": BOARD})
    context = Context(Store(support.new_store(folder / "store")), project=folder)
    for number, release in enumerate(RELEASES):
        fields = {"name": "a", "declared": OPTIONS} | release
        bundle = samples.build_sample(context, folder / str(number), **fields)
        publish([bundle], to=folder / "remote", context=context)
    return folder / "remote"


@pytest.mark.parametrize(
    ("asked", "title"),
    [
        ({"arch": "aarch64"}, "a-1.10-r2-linux-aarch64"),
        ({"arch": "aarch64", "pre": True}, "a-1.11-nightly.5-linux-aarch64"),
        ({"arch": "x86_64"}, "a-1.9-linux-x86_64"),
        ({"arch": "aarch64", "version": "1.9"}, "a-1.9-linux-aarch64"),
        ({"version": "1.10-r0"}, "a-1.10-linux-aarch64"),
        ({"version": "1.10rc1"}, "a-1.10rc1-linux-aarch64"),
        ({"platforms": ["board"]}, "a-1.11-board"),
        ({"options": {"logging": "ON"}}, "a-1.10-linux-aarch64-logging"),
        ({"options": {"logging": "1", "fast": "yes"}}, "a-1.10-linux-aarch64-logging"),
        ({"options": {"logging": "1", "fast": "no"}}, "a-1.10-linux-aarch64-no-fast-logging"),
        ({"options": {"label": "a b"}}, "a-1.10-linux-aarch64-label_a_b-*"),
        ({"arch": "aarch64", "options": {"logging": "no"}}, "a-1.10-r2-linux-aarch64"),
        ({"name": "chip", "options": {"soc": "SM8650"}}, "chip-1.0-linux-aarch64-soc_SM8650"),
    ],
)
def test_the_default_build_of_the_newest_final_release_is_chosen(shelf, out, asked, title):
    [pulled] = pull(**{"name": "a"} | asked, remote=shelf, out=out)
    assert pulled.path.match(f"{title}.tar.zst")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({}, "several platforms"),
        ({"name": "chip"}, "add -o soc=SM8650$"),
        ({"options": {"fast": "no"}}, "add -o logging=true$"),
        ({"name": "early"}, r"(?s)only pre-releases.*--pre"),
        ({"version": "3"}, r"(?s)no a for --version 3.*a-1.9-linux-x86_64"),
        ({"options": {"loging": "true"}}, "no a for -o loging=true"),
    ],
)
def test_nothing_is_guessed(shelf, out, asked, message):
    with pytest.raises(UsageError, match=message):
        pull(**{"name": "a"} | asked, remote=shelf, out=out)


def test_a_nightly_does_not_win_over_its_release(make, cli, project):
    bundles = [make(version=version) for version in ("2.0.0-rc.1", "2.0.0-nightly.5", "2.0.0")]
    cli("publish", *bundles, "--to", "shelf")
    for flags in ([], ["--pre"]):
        [pulled] = cli.json("pull", "sample", "--from", "shelf", *flags)["bundles"]
        assert pulled["version"] == "2.0.0"


@pytest.mark.parametrize(
    "ordered",
    [
        "2.0.0-nightly.5 2.0.0-nightly.10 2.0.0-alpha 2.0.0-rc.1 2.0.0 2.0.0.post1 2.0.1",
        "1.9 1.10-SNAPSHOT 1.10~rc1 1.10 1.10+cpu v1.11",
        "1.1.1 1.1.1k 1.1.1w 1.1.2",
        "2024-01 2024-02-01 2024-11-30 2025-01-01",
        "b999 b4567",
    ],
)
def test_the_order_of_versions(ordered):
    assert sorted(set(ordered.split()), key=versions.sort_key) == ordered.split()


def test_which_versions_are_pre_releases():
    early = [
        "1.0rc1",
        "8.2.RC1",
        "1.0.dev3",
        "1.0-nightly.5",
        "1.0~git1",
        "1.0_snapshot",
        "nightly",
    ]
    final = ["1.0", "1.0+dev", "1.0_cpu", "1.0-1", "1.1.1w", "2024-02-01", "b4567"]
    assert list(filter(versions.is_prerelease, early + final)) == early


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
    [record] = remote.glob("index/*/*")
    [bundle] = remote.glob("bundles/*/*.tar.zst")
    forged = record.read_text().replace('"1.0"', '"2.0"')
    record.with_name(record.name.replace("1.0", "2.0")).write_text(forged)
    shutil.copyfile(bundle, bundle.with_name(bundle.name.replace("1.0", "2.0")))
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


def test_another_build_type_is_pulled_only_when_asked_for(cli, project):
    support.write(project, support.HELLO)
    cli.build(".", "--arch", "aarch64", "--build-type", "Debug")
    cli("publish", *project.glob("dist/*"), "--to", "shelf")
    call = ("pull", "hello", "--from", "shelf", "--out", "pulled")
    assert "add -o build-type=Debug" in cli(*call, status=2).stderr
    assert cli(*call, "-o", "build-type=debug").stdout.endswith("-debug.tar.zst\n")
