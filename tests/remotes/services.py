"""Runs real servers on loopback, and a proxy that makes the way to them unreliable."""

import http.client
import json
import shutil
import socket
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import requests

from buildctl.core import process
from tests import support

USER, PASSWORD = "releaser", "hunter2-Zq8xLw"


def program(name):
    return support.conda_programs(__file__, {"weed": "seaweedfs"}.get(name, name)) / name


def free_ports(count=1):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in sockets]


@contextmanager
def running(command, folder, port):
    with (
        (folder / "log").open("wb") as log,
        process.start(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        deadline = time.monotonic() + 120
        while True:
            assert server.poll() is None and time.monotonic() < deadline, (
                folder / "log"
            ).read_text()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield f"127.0.0.1:{port}"
        server.kill()


def password_file(folder):
    support.require_programs("htpasswd")
    process.run(["htpasswd", "-BbcC", "4", folder / "htpasswd", USER, PASSWORD])
    return folder / "htpasswd"


@contextmanager
def registry(folder, auth=None, may_delete=True):
    support.require_programs("docker-registry")
    [port] = free_ports()
    config = {
        "version": "0.1",
        "log": {"level": "error"},
        "storage": {
            "filesystem": {"rootdirectory": str(folder / "data")},
            "delete": {"enabled": may_delete},
        },
        "http": {"addr": f"127.0.0.1:{port}"},
        "auth": auth or {"htpasswd": {"realm": "tests", "path": str(password_file(folder))}},
    }
    (folder / "config.yml").write_text(json.dumps(config))
    with running(["docker-registry", "serve", "config.yml"], folder, port) as host:
        yield host
    shutil.rmtree(folder / "data", ignore_errors=True)


@contextmanager
def seaweed(folder):
    """Run S3 with one bucket, `bundles`."""
    identities = [
        {
            "name": name,
            "credentials": [{"accessKey": name, "secretKey": PASSWORD}],
            "actions": actions,
        }
        for name, actions in (
            (USER, ["Admin", "Read", "Write", "List"]),
            ("reader", ["Read", "List"]),
        )
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    (folder / "data").mkdir()
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        program("weed"),
        "server",
        "-dir=data",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    command += [
        "-master.peers=none",
        "-volume.max=100",
        "-volume.minFreeSpace=0",
        "-s3",
        "-s3.config=s3.json",
    ]
    command += ["-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
    with running(command, folder, ports["s3.port"]) as host:
        requests.post(
            f"http://127.0.0.1:{ports['filer.port']}/buckets/bundles/", timeout=60
        ).raise_for_status()
        # Writes stall for the server's first quarter of a minute, and this waits that out.
        requests.get(
            f"http://127.0.0.1:{ports['master.port']}/vol/grow?collection=bundles&count=2",
            timeout=60,
        )
        yield host
    shutil.rmtree(folder / "data", ignore_errors=True)
    for port in ports.values():
        for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            left.unlink()


@dataclass
class Fault:
    """A fault strikes the next `times` requests with this method and this text in their path."""

    kind: str
    method: str
    text: str = ""
    times: int = 1
    struck: threading.Event = field(default_factory=threading.Event)


@dataclass
class Proxy:
    """A proxy notes each request, and brings about the faults that it is given."""

    host: str = ""
    faults: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    referrers: dict | None = None
    """If set, the proxy adds the referrers API, which this registry lacks."""
    named_blobs: set | None = None
    """If set, the proxy gives a blob back only once a manifest names it, as ECR does."""
    closing: threading.Event = field(default_factory=threading.Event)

    def fault(self, *arguments, **keywords):
        self.faults.append(Fault(*arguments, **keywords))
        return self.faults[-1]

    def writes(self):
        return [request for request in self.requests if request[0] not in ("GET", "HEAD")]

    def fate(self, method, path):
        self.requests.append((method, path))
        for fault in self.faults:
            if fault.times and fault.method in (method, "*") and fault.text in path:
                fault.times -= 1
                fault.struck.set()
                return fault.kind
        return None


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


class _Relay(BaseHTTPRequestHandler):
    """This passes each request on to the real server, unless the proxy has another fate for it."""

    proxy: Proxy
    upstream: str

    def relay(self):
        fate = self.proxy.fate(self.command, self.path)
        size = int(self.headers.get("Content-Length", 0))
        sent = self.rfile.read(size // 2 if fate == "drop" else size)
        if fate == "stall":
            self.proxy.closing.wait()
            return
        if fate == "drop" and self.command != "GET":
            return
        if fate == "429":
            self.answer(429, [("Retry-After", "0")], b"")
            return
        if self.answer_in_place_of_the_registry():
            return

        response, body = self.forward(flipped(sent) if fate == "flip" and sent else sent)
        if response.status == 201 and "/manifests/" in self.path:
            self.note_manifest(sent, response)
        if fate == "flip" and body and not sent:
            body = flipped(body)
        if fate != "lose-answer":
            cut = len(body) // 2 if fate == "drop" else None
            self.answer(response.status, response.getheaders(), body, cut)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def answer_in_place_of_the_registry(self):
        digest = self.path.rpartition("/")[2]
        if self.proxy.referrers is not None and "/referrers/" in self.path:
            listed = list(self.proxy.referrers.get(digest, {}).values())
            self.answer(200, [], json.dumps({"schemaVersion": 2, "manifests": listed}).encode())
            return True
        named = self.proxy.named_blobs
        if named is not None and "/blobs/sha256:" in self.path and digest not in named:
            self.answer(404, [], b"")
            return True
        return False

    def note_manifest(self, content, response):
        manifest = json.loads(content)
        if self.proxy.named_blobs is not None and "layers" in manifest:
            blobs = [manifest["config"], *manifest["layers"]]
            self.proxy.named_blobs.update(blob["digest"] for blob in blobs)
        if self.proxy.referrers is not None and "subject" in manifest:
            digest = self.path.rpartition("/")[2]
            subject = manifest["subject"]["digest"]
            self.proxy.referrers.setdefault(subject, {})[digest] = {
                "mediaType": manifest["mediaType"],
                "artifactType": manifest["artifactType"],
                "digest": digest,
                "size": len(content),
            }
            response.headers["OCI-Subject"] = subject

    def forward(self, content):
        with closing(http.client.HTTPConnection(self.upstream, timeout=60)) as server:
            server.request(self.command, self.path, content, self.headers)
            with server.getresponse() as response:
                return response, response.read()

    def answer(self, status, headers, body, cut=None):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body[:cut])


@contextmanager
def proxying(upstream):
    """Run a proxy in front of the server at this host and port."""
    proxy = Proxy()
    handler = type("Handler", (_Relay,), {"proxy": proxy, "upstream": upstream})
    with support.serving(handler) as url:
        proxy.host = url.removeprefix("http://")
        try:
            yield proxy
        finally:
            proxy.closing.set()
