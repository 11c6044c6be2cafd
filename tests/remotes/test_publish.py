"""These tests check what holds on every kind of remote."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from buildctl.bundle import provenance, signing
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.remotes import index
from buildctl.remotes.connect import connect
from buildctl.remotes.oci import repository
from buildctl.workflows.keygen import keygen
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from buildctl.workflows.sign import sign
from buildctl.workflows.verify import verify
from tests.remotes.services import flipped

folder_only = pytest.mark.parametrize("direct", ["folder"], indirect=True)


def test_round_trip_on_the_command_line(direct, make, cli, project, keys):
    arm, x86 = make(), make(platform="linux-x86_64")
    cli("publish", arm, x86, "--to", direct.url, "--key", keys.private)
    assert digests.of_file(x86) in cli("published", direct.url).stdout
    pulled = cli.json(
        "pull", "sample", "--from", direct.url, "--arch", "ARM64", "--key", keys.public
    )
    path = project / "dist" / arm.name
    expected = {
        "recipe": "sample",
        "version": "1.0",
        "platform": "linux-aarch64",
        "path": str(path),
        "cached": True,
    }
    assert pulled == {"bundles": [expected | {"sha256": digests.of_file(arm)}]}
    assert path.read_bytes() == arm.read_bytes()
    assert provenance.path_of(path).read_bytes() == provenance.path_of(arm).read_bytes()
    assert verify(path, key=keys.public).signer == keys.fingerprint


def test_the_same_bytes_again_write_nothing_and_other_bytes_are_refused(place, make, keys):
    def state():
        if place.proxy:
            return place.proxy.writes()
        return {path: path.stat().st_mtime_ns for path in files.walk(Path(place.url))}

    bundle = make()
    assert publish([bundle], to=place.url, key=keys.private)[0].uploaded
    before = state()
    assert before
    assert not publish([bundle], to=place.url, key=keys.private)[0].uploaded
    with pytest.raises(BuildctlError, match=r"(?s)other bytes.*revision: 1"):
        publish([make(version="2.0"), make("other")], to=place.url)
    assert state() == before


def test_odd_names_and_similar_names_stay_apart(direct, make, out):
    bundles = [
        make(name="Lib++", version="1.0+cpu", options={"soc": "a+b"}),
        make(name="Lib++", version="1.0_cpu", options={"soc": "a+b"}),
        make(name="Lib++", version="1.0~rc1", options={"soc": "x" * 120}),
        make(name="Lib++-1.0", version="3"),
    ]
    publish(bundles, to=direct.url)
    assert len(published(direct.url)) == 4
    assert len(published(direct.url, "Lib++")) == 3
    for bundle, version, soc in zip(
        bundles, ["1.0+cpu", "1.0_cpu", "1.0~rc1"], ["a+b", "a+b", "x" * 120], strict=False
    ):
        [pulled] = pull("Lib++", remote=direct.url, version=version, options={"soc": soc}, out=out)
        assert pulled.path.read_bytes() == bundle.read_bytes()


def test_only_the_right_key_passes_and_a_second_key_can_be_added(direct, make, keys, out, tmp_path):
    bundle, other = make(), keygen(tmp_path / "other")
    publish([bundle], to=direct.url)
    with pytest.raises(BuildctlError, match="has no signature"):
        pull("sample", remote=direct.url, key=keys.public, out=out)
    publish([bundle], to=direct.url, key=other.private)
    with pytest.raises(BuildctlError, match="not signed with the key"):
        pull("sample", remote=direct.url, key=keys.public, out=out)
    assert not out.exists()
    sign([bundle], key=keys.private)
    publish([bundle], to=direct.url)
    for pair in (keys, other):
        verify(pull("sample", remote=direct.url, key=pair.public, out=out)[0].path, key=pair.public)


def test_a_bit_flipped_in_storage_is_never_handed_out(direct, make, out):
    bundle = make()
    sha256 = publish([bundle], to=direct.url)[0].sha256
    direct.damage(f"bundles/{sha256}/{bundle.name}", sha256)
    with pytest.raises(BuildctlError, match="lost or damaged"):
        pull("sample", remote=direct.url, out=out)
    assert not list(out.iterdir())
    if direct.kind == "oci":
        # This registry never replaces a blob that it has.
        with pytest.raises(BuildctlError, match="does not give back the bytes"):
            publish([bundle], to=direct.url)
    else:
        assert publish([bundle], to=direct.url)[0].uploaded
        assert (
            pull("sample", remote=direct.url, out=out)[0].path.read_bytes() == bundle.read_bytes()
        )


def race(monkeypatch, *calls):
    """Publish several bundles at once, and return each call's result or error."""
    monkeypatch.setattr(repository, "MIN_RACE_SECONDS", 1.0)
    with ThreadPoolExecutor(len(calls)) as pool:
        futures = [pool.submit(publish, [bundle], **arguments) for bundle, arguments in calls]
    return [future.exception() or future.result()[0] for future in futures]


def test_four_publishers_of_one_version_lose_nothing(direct, make, monkeypatch, out):
    bundles = [make(options={"soc": soc}) for soc in "abcd"]
    results = race(monkeypatch, *((bundle, {"to": direct.url}) for bundle in bundles))
    assert [found.sha256 for found in published(direct.url)] == [
        result.sha256 for result in results
    ]
    if direct.kind == "folder":
        listing = json.loads(Path(direct.url, "buildctl-listing.json").read_text())
        assert sum(path.startswith("index/") for path in listing["paths"]) == 4
    if direct.kind == "oci":
        listed = connect(direct.url).client.get_manifest("sample-1.0")
        assert len(json.loads(listed)["manifests"]) == 4


def test_four_publishers_of_one_bundle_keep_all_their_signatures(
    direct, make, monkeypatch, out, tmp_path
):
    bundle, pairs = make(), [keygen(tmp_path / name) for name in "abcd"]
    results = race(
        monkeypatch, *((bundle, {"to": direct.url, "key": pair.private}) for pair in pairs)
    )
    for pair, result in zip(pairs, results, strict=True):
        assert (
            pull("sample", remote=direct.url, key=pair.public, out=out)[0].sha256 == result.sha256
        )


def test_of_four_publishers_of_one_name_exactly_one_wins(direct, make, monkeypatch, out):
    results = race(monkeypatch, *((make(text), {"to": direct.url}) for text in "abcd"))
    [winner] = [result for result in results if not isinstance(result, Exception)]
    assert sum("other bytes" in str(result) for result in results) == 3
    assert pull("sample", remote=direct.url, out=out)[0].sha256 == winner.sha256


def test_a_newer_index_is_refused_by_name(direct, make, monkeypatch, out):
    with monkeypatch.context() as newer:
        newer.setattr(index, "FORMAT", 2)
        publish([make()], to=direct.url)
    for call in (
        lambda: pull("sample", remote=direct.url, out=out),
        lambda: publish([make()], to=direct.url),
    ):
        with pytest.raises(
            BuildctlError, match=r"(?s)index record .*sample-1.0.* has format 2.*upgrade buildctl"
        ):
            call()


@folder_only
def test_restricted_files_need_leave(direct, make, cli):
    plain, vendor = make(name="plain"), make(restricted=True)
    refused = cli("publish", plain, vendor, "--to", direct.url, status=1).stderr
    assert "share/tool" in refused and "--allow-restricted" in refused
    cli("published", direct.url, status=3)
    cli("publish", vendor, "--to", direct.url, "--allow-restricted")
    assert len(published(direct.url)) == 1


@folder_only
def test_what_is_not_as_built_is_not_published(direct, make, keys):
    bundle, other = make(), make("other")
    with pytest.raises(UsageError, match="different builds"):
        publish([bundle, other], to=direct.url)
    signing.path_of(bundle).write_bytes(sign([other], key=keys.private)[0].signature.read_bytes())
    with pytest.raises(BuildctlError, match=r"sigstore.json is for other bytes"):
        publish([bundle], to=direct.url)
    other.write_bytes(flipped(other.read_bytes()))
    with pytest.raises(BuildctlError, match=r"not as it was built|damaged"):
        publish([other], to=direct.url)


@folder_only
def test_a_glob_of_the_whole_folder_publishes_the_bundles(direct, make, keys):
    bundle = make()
    sign([bundle], key=keys.private)
    assert [
        result.path for result in publish(sorted(bundle.parent.glob("sample*")), to=direct.url)
    ] == [bundle]


@folder_only
def test_publish_says_what_a_bundle_carries(direct, make, cli):
    private, public = make(), make(name="open", private=False)
    results = cli.json("publish", private, public, "--to", direct.url)["bundles"]
    assert "sources.sample" not in str(results[0]["carries"])
    assert results[1]["carries"][0].startswith("open: sources.sample")
    assert "carries  open: sources.sample" in cli("publish", public, "--to", direct.url).stdout
