"""These tests check the form of the SBOM, and that a real scanner reads it."""

import json
import os
import tarfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from buildctl.bundle import archive, purls, sbom
from buildctl.bundle.manifest import Component, File
from buildctl.core import digests, files, process
from buildctl.recipe.model import Source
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
    assert {("conda", "sysroot_linux-aarch64"), ("python", "PyTorch")} <= identified
    purls_found = {package["purl"] for package in packages}
    assert {"pkg:github/google/xnnpack", "pkg:pypi/torch@2.15.0"} <= purls_found
    generic = {purl for purl in purls_found if purl.startswith("pkg:generic/")}
    assert generic == {"pkg:generic/executorch@1.6.0", "pkg:generic/runner"}
    listed = {part["name"] for part in valid(content)["components"] if part["type"] != "file"}
    assert {"XNNPACK", "KleidiAI"} <= listed <= {package["name"] for package in packages}


def test_executorch_has_the_licence_text_of_everything_in_it(executorch_bundle, tmp_path):
    manifest = archive.unpack(executorch_bundle, tmp_path / "bundle")
    phrases = {
        "Apache-2.0": "Apache License",
        "BSD-2-Clause": "Redistribution and use",
        "BSD-3-Clause": "endorse or promote",
        "MIT": "Permission is hereby granted",
        "MPL-2.0": "Mozilla Public License Version 2.0",
    }
    software = [each for each in manifest.components if each.origin != "toolchain"]
    assert len(software) == 15
    for component in software:
        (text,) = files.walk(tmp_path / "bundle/licenses" / component.name)
        assert phrases[component.license] in " ".join(text.read_text().split()), component
    assert "licenses/toolchain/gcc/RUNTIME.LIBRARY.EXCEPTION" in manifest.files


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"git": "https://github.com/Google/XNNPACK.git"}, "github/google/xnnpack@c0ffee"),
        ({"git": "git@bitbucket.org:acme/codec.git"}, "bitbucket/acme/codec@c0ffee"),
        ({"git": "ssh://git@example.com:22/a/b/C/"}, "git/example.com/a/b/C@c0ffee"),
        ({"git": "file:///srv/codec"}, "generic/codec@c0ffee"),
        ({"git": "codec", "purl": "pkg:conan/codec?a=b"}, "conan/codec@c0ffee?a=b"),
        (
            {"url": "https://github.com/a/b/archive/refs/tags/v1.2.tar.gz"},
            "github/a/b@v1.2?download_url=https://github.com/a/b/archive/refs/tags/v1.2.tar.gz",
        ),
        (
            {"url": "https://github.com/a/b/releases/download/1.2/b.zip"},
            "github/a/b@1.2?download_url=https://github.com/a/b/releases/download/1.2/b.zip",
        ),
        (
            {"url": "mirror://debian/pool/main/f/fmtlib/fmtlib_9.1.0+ds1.orig.tar.gz"},
            "deb/debian/fmtlib@9.1.0%2Bds1?arch=source",
        ),
        (
            {"url": "https://example.com/c.tgz", "version": "3", "sha256": "AB"},
            "generic/codec@3?checksum=sha256:ab&download_url=https://example.com/c.tgz",
        ),
        (
            {"pypi": "Ort.QNN", "file": "ort_qnn-2.7.0-py3-none-any.whl", "version": "2.51"},
            "pypi/ort-qnn@2.7.0?file_name=ort_qnn-2.7.0-py3-none-any.whl",
        ),
        ({"pypi": "a-b", "file": "a-b-1.0.tar.gz"}, "pypi/a-b@1.0?file_name=a-b-1.0.tar.gz"),
    ],
)
def test_a_source_gets_the_package_url_of_its_kind(fields, expected):
    purl = purls.of_source("codec", Source(commit="c0ffee", **fields))
    assert PackageURL.from_string(purl) == PackageURL.from_string(f"pkg:{expected}")


class TestALicenceTextFromAnArchive:
    RECIPE = """
        schema: 1
        name: sample
        version: 1
        license: MIT
        sources:
          sample:
            path: src
            contains:
              inner: {{license: Zlib, purl: pkg:github/acme/inner, version: v2}}
          text:
            license-of: {owner}
            url: mirror://elsewhere/inner.tar.gz#member={member}
            mirrors: {server}/TERMS
            sha256: {sha256}
        bundle: {{share: $(sources.sample)}}
    """

    @pytest.fixture
    def server(self, tmp_path):
        """The archive is cut off after the text, so only a reader that stops there can use it."""
        folder = support.write(tmp_path / "served", {"TERMS": "terms", "rest": os.urandom(1 << 20)})
        with tarfile.open(folder / "inner.tar.gz", "w:gz") as tar:
            tar.add(folder / "TERMS", "inner-2/TERMS")
            tar.add(folder / "rest", "inner-2/rest")
        os.truncate(folder / "inner.tar.gz", 1 << 19)
        with support.serving(folder) as address:
            yield address

    def write(self, project, server, text, owner="inner", member="inner-2/TERMS"):
        sha256 = digests.of_bytes(text)
        recipe = self.RECIPE.format(server=server, sha256=sha256, owner=owner, member=member)
        support.write(project, {"recipe.yaml": recipe, "src/a": "a"})

    @pytest.mark.parametrize("has_mirror", [True, False])
    def test_it_comes_from_either_address(self, cli, project, server, tmp_path, has_mirror):
        # The downloads are kept between runs, and this one must not be found there.
        (cli.store / "downloads").unlink()
        self.write(project, server, b"terms")
        (tmp_path / "served" / ("TERMS" if has_mirror else "inner.tar.gz")).unlink()
        settings = {"BUILDCTL_MIRROR_ELSEWHERE": server if has_mirror else ""}
        manifest = archive.verify(cli.build("--arch=aarch64", env=settings)["path"])
        assert manifest.files["licenses/inner/TERMS"].sha256 == digests.of_bytes(b"terms")
        software = {each.name: each for each in manifest.components if each.origin != "toolchain"}
        assert software.keys() == {"sample", "inner"}
        assert software["sample"].license == "MIT"
        assert software["inner"].purl == "pkg:github/acme/inner@v2"

    def test_mistakes_are_named(self, cli, project, server):
        settings = {"BUILDCTL_MIRROR_ELSEWHERE": server}
        self.write(project, server, b"terms", owner="iner")
        assert "did you mean `inner`" in cli("build", "--arch=aarch64", status=2).stderr
        self.write(project, server, b"other terms")
        said = cli("build", "--arch=aarch64", status=1, env=settings).stderr
        assert "does not have the expected sha256" in said
        self.write(project, server, b"other terms", member="absent")
        said = cli("build", "--arch=aarch64", status=1, env=settings).stderr
        assert "inner.tar.gz is damaged" in said
