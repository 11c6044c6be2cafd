"""What the tests of TVM share: the bundle `tvm`, and the models of examples/tvm."""

import importlib.metadata
import importlib.util
import subprocess
import sys

from buildctl.core import digests
from tests import support

EXAMPLES = support.ROOT / "examples/tvm"
NETWORKS = {
    "resnet-18": 11.69,
    "resnet-34": 21.8,
    "resnet-50": 25.56,
    "densenet-121": 7.98,
    "inception-v3": 23.8,
    "mobilenet-v1": 4.23,
    "squeezenet-1.0": 1.248,
    "squeezenet-1.1": 1.235,
}
"""Each network has so many million weights, as published."""
ONCE = ("--runs=1", "--warmup=0")


def require_tvm():
    support.require(importlib.util.find_spec("tvm"), "needs the extra `tvm`")


def official_bundle(tmp_path_factory, arch):
    """Give the bundle of the recipe `tvm`, which is built once in the shared store."""
    cli = support.Cli(tmp_path_factory.mktemp("tvm"), support.SHARED_STORE)
    return cli.build("tvm", "--arch", arch)["path"]


def exported(script, *arguments):
    """Give the models that an example writes. They are kept until the examples or TVM change."""
    require_tvm()

    def export(folder):
        command = [sys.executable, EXAMPLES / script, *arguments, "--out", folder]
        environment = support.Cli(support.ROOT, support.SHARED_STORE).environment
        subprocess.run(command, cwd=support.ROOT, env=environment, check=True)

    scripts = [path.read_text() for path in sorted(EXAMPLES.glob("*.py"))]
    key = digests.of_data([script, arguments, scripts, importlib.metadata.version("apache-tvm")])
    folder = support.shared_context().store.ensure("downloads", f"{key}.models", export)
    return sorted(folder.glob("*.so"))


def small_network(name, *arguments):
    """Give a network that is compiled for a small image."""
    (model,) = exported("network.py", name, "--size=80", *arguments)
    return model


def checked_models(cli, bundle, *arguments, **options):
    """Profile models once, and give the names of those that ran. A wrong result is an error."""
    done = cli.json("profile", bundle, *arguments, *ONCE, **options)
    return [found["model"] for found in done["profiles"] if found["events"][0]["median"] > 0]
