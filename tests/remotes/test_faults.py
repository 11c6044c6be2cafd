"""These tests reach real servers by an unreliable way."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from buildctl.core import digests
from buildctl.core.errors import MissingError, UsageError
from buildctl.remotes import transfer
from buildctl.remotes.connect import connect
from buildctl.workflows.publish import publish
from buildctl.workflows.published import published
from buildctl.workflows.pull import pull
from tests.remotes.services import PASSWORD, USER

servers = pytest.mark.parametrize("direct", ["s3", "oci"], indirect=True)
LAST_WRITE = {"s3": "/index/", "oci": "manifests/sample-1.0-linux"}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(
        transfer,
        "DEFAULT_POLICY",
        transfer.RetryPolicy(attempts=3, connect_timeout=2, read_timeout=2, upload_timeout=2),
    )


@servers
@pytest.mark.parametrize("kind", ["flip", "drop", "429", "lose-answer", "stall"])
def test_a_passing_fault_costs_only_time(place, make, out, kind, request):
    if kind == "stall":
        request.getfixturevalue("impatient")
    bundle = make()
    sha256 = digests.of_file(bundle)
    faults = [place.proxy.fault(kind, "PUT", sha256)]
    faults += [] if kind == "stall" else [place.proxy.fault(kind, "PUT", LAST_WRITE[place.kind])]
    publish([bundle], to=place.url)
    faults.append(
        place.proxy.fault(kind, "GET", f"sha256:{sha256}" if place.kind == "oci" else bundle.name)
    )
    assert pull("sample", remote=place.url, out=out)[0].path.read_bytes() == bundle.read_bytes()
    assert all(fault.struck.is_set() for fault in faults)


@pytest.mark.parametrize("direct", ["s3"], indirect=True)
@pytest.mark.parametrize("kind", ["flip", "drop"])
def test_a_fault_in_the_second_part_of_an_upload(place, make, out, kind):
    bundle, fault = make(size=8_000_000), place.proxy.fault(kind, "PUT", "partNumber=2")
    publish([bundle], to=place.url)
    assert fault.struck.is_set()
    assert pull("sample", remote=place.url, out=out)[0].path.read_bytes() == bundle.read_bytes()


@servers
@pytest.mark.parametrize(
    ("kind", "message"), [("drop", "cannot write to"), ("429", r"(?s)429.*try again later")]
)
def test_a_lasting_fault_publishes_nothing(place, make, impatient, kind, message):
    bundle = make()
    fault = place.proxy.fault(kind, "PUT", digests.of_file(bundle), times=100)
    with pytest.raises(MissingError, match=message):
        publish([bundle], to=place.url)
    assert published(place.url) == []
    fault.times = 0
    publish([bundle], to=place.url)
    assert len(published(place.url)) == 1


@servers
def test_a_publisher_killed_before_its_last_write_leaves_nothing_visible(
    place, make, cli, keys, out
):
    bundle, fault = make(), place.proxy.fault("stall", "PUT", LAST_WRITE[place.kind])
    with subprocess.Popen(
        cli.command("publish", bundle, "--to", place.url, "--key", keys.private)
    ) as publisher:
        assert fault.struck.wait(60)
        publisher.kill()
    assert published(place.url) == []
    assert publish([bundle], to=place.url, key=keys.private)[0].uploaded
    assert pull("sample", remote=place.url, key=keys.public, out=out)[0].sha256 == digests.of_file(
        bundle
    )


@pytest.mark.parametrize("direct", ["oci"], indirect=True)
def test_publishing_again_writes_a_platform_index_that_was_lost(place, make):
    bundle = make()
    fault = place.proxy.fault("drop", "PUT", "manifests/sample-1.0", times=100)
    place.proxy.faults.insert(0, type(fault)("pass", "PUT", LAST_WRITE["oci"], times=100))
    with pytest.raises(MissingError):
        publish([bundle], to=place.url)
    fault.times = 0
    publish([bundle], to=place.url)
    assert json.loads(connect(place.url).client.get_manifest("sample-1.0"))["manifests"]


@pytest.mark.parametrize("direct", ["folder"], indirect=True)
def test_what_a_killed_publisher_left_in_a_folder_is_ignored_and_removed(direct, make):
    bundle, root = make(), Path(direct.url)
    left = [
        root / "bundles" / digests.of_file(bundle) / ".a.partial",
        root / "index/sample/.b.partial",
    ]
    for path in left:
        path.parent.mkdir(parents=True)
        path.write_bytes(b"half")
        os.utime(path, (0, 0))
    assert published(direct.url) == []
    publish([bundle], to=direct.url)
    assert len(published(direct.url)) == 1 and not left[0].exists()


@servers
def test_ctrl_c_ends_a_stalled_pull(place, make, cli, project):
    bundle = make()
    sha256 = publish([bundle], to=place.url)[0].sha256
    fault = place.proxy.fault(
        "stall", "GET", f"sha256:{sha256}" if place.kind == "oci" else bundle.name
    )
    with subprocess.Popen(
        cli.command("pull", "sample", "--from", place.url), cwd=project
    ) as puller:
        assert fault.struck.wait(60)
        puller.send_signal(signal.SIGTERM)
        assert puller.wait(20) == 130
    assert not list(project.glob("dist/*"))


@servers
def test_passwords_appear_nowhere(place, make, cli, tmp_path):
    def with_login(password):
        return place.url.replace("://", f"://{USER}:{password}@")

    bundle, wrong = make(), "wr/ong#p@ss-word"
    misled = {
        "AWS_SECRET_ACCESS_KEY": wrong,
        "AWS_SESSION_TOKEN": wrong,
        "BUILDCTL_REGISTRY_PASSWORD": wrong,
    }
    runs = [
        cli("publish", bundle, "--to", with_login(PASSWORD), "--json"),
        cli(
            "pull",
            "sample",
            "--from",
            with_login(PASSWORD),
            env=misled | {"AWS_SESSION_TOKEN": ""} if place.kind == "oci" else None,
        ),
        cli("publish", bundle, "--to", with_login(wrong), status=3),
        cli("published", place.url, env=misled, status=3),
    ]
    assert all("403" in run.stderr or "401" in run.stderr for run in runs[2:])
    texts = [(run.stdout + run.stderr).encode() for run in runs]
    texts += [path.read_bytes() for path in (tmp_path / "project").rglob("*") if path.is_file()]
    assert not any(
        secret in text for text in texts for secret in (PASSWORD.encode(), b"ong#p", b"ss-word")
    )


@pytest.mark.parametrize("direct", ["s3"], indirect=True)
def test_a_missing_bucket_is_named(direct):
    with pytest.raises(MissingError, match=r"s3://absent.*NoSuchBucket"):
        published("s3://absent")


@pytest.mark.parametrize("direct", ["s3"], indirect=True)
def test_keys_pasted_with_a_line_end_work(direct, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", f"{USER}\r\n")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{PASSWORD}\n")
    assert published(direct.url) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_ENDPOINT_URL", "127.0.0.1:9"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:99999"),
        ("AWS_REGION", "eu west"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name):
        published("s3://bundles")


def test_an_s3_server_that_is_down():
    with pytest.raises(MissingError, match="Connection refused"):
        published("s3://bundles")
