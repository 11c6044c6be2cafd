"""These tests check the form of the SBOM, and that a real scanner reads it."""

import json

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from buildctl.bundle import archive, sbom
from buildctl.bundle.manifest import Component, File
from buildctl.core import process
from tests import support

COMPONENTS = [
    Component(
        "demo",
        "source",
        "2.4.0",
        "Apache-2.0 WITH LLVM-exception",
        "AB" * 32,
        "pkg:pypi/demo@2.4.0",
    ),
    Component("XNNPACK", "contained", license="(BSD-3-Clause OR MIT) AND Zlib"),
    Component("zlib", "conan", "1.3.1", "Zlib", purl="pkg:conan/zlib@1.3.1"),
    Component("zlib", "conan", "1.2.13"),
    Component("qnn", "sdk", "2.37", "Qualcomm AI Stack License"),
    Component("gcc", "toolchain"),
]
FILES = {"lib/libä.so.1": File("cd" * 32, 5), "lib/libä.so": File(link="libä.so.1")}


def step_of(tmp_path):
    tree = support.write(tmp_path / "tree", {"a": "a"})
    return archive.read_manifest(
        support.make_bundle(tree, tmp_path, license="MIT", options={"soc": "SM8650"})
    ).build


def valid(content):
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(content.decode()) is None
    return json.loads(content)


def test_it_passes_strict_validation_and_lists_every_part_once(tmp_path):
    bom = valid(sbom.document(step_of(tmp_path), COMPONENTS * 2, FILES))
    assert len({part["bom-ref"] for part in bom["components"]}) == len(bom["components"]) == 8
    assert len(bom["dependencies"][0]["dependsOn"]) == 6
    parts = {part["name"]: part for part in bom["components"]}
    assert parts["XNNPACK"]["licenses"] == [{"expression": "(BSD-3-Clause OR MIT) AND Zlib"}]
    assert parts["XNNPACK"]["properties"] == [
        {"name": "buildctl:origin", "value": "contained"},
        {"name": "buildctl:version", "value": "unknown"},
    ]
    assert parts["XNNPACK"]["purl"] == "pkg:generic/XNNPACK"
    assert parts["demo"]["purl"] == "pkg:pypi/demo@2.4.0"
    assert bom["metadata"]["component"]["purl"] == "pkg:generic/sample@1.0"
    assert parts["qnn"]["licenses"] == [{"license": {"name": "Qualcomm AI Stack License"}}]
    assert parts["lib/libä.so.1"]["hashes"] == [{"alg": "SHA-256", "content": "cd" * 32}]


def test_its_bytes_depend_on_content_and_not_on_order(tmp_path):
    step = step_of(tmp_path)
    first = sbom.document(step, COMPONENTS, FILES)
    assert sbom.document(step, COMPONENTS[::-1], dict(reversed(FILES.items()))) == first
    assert valid(sbom.document(step, [], {}))["serialNumber"] != json.loads(first)["serialNumber"]


def test_syft_identifies_the_components_of_executorch(executorch_bundle, tmp_path):
    content = archive.read_file(executorch_bundle, "sbom.cdx.json", max_bytes=1 << 24)
    (tmp_path / "sbom.cdx.json").write_bytes(content)
    syft = support.conda_programs(__file__, "syft") / "syft"
    settings = {"SYFT_CHECK_FOR_APP_UPDATE": "false", "HOME": str(tmp_path)}
    command = [syft, "convert", "sbom.cdx.json", "--output", "syft-json"]
    packages = json.loads(process.run(command, cwd=tmp_path, env=settings).stdout)["artifacts"]

    assert all(package["purl"] for package in packages)
    identified = {(package["type"], package["name"]) for package in packages if package["version"]}
    assert {("python", "executorch"), ("conan", "gflags")} <= identified
    assert ("conda", "sysroot_linux-aarch64") in identified
    listed = {part["name"] for part in valid(content)["components"] if part["type"] != "file"}
    assert {"XNNPACK", "KleidiAI"} <= listed <= {package["name"] for package in packages}
