"""These tests run examples/consume and the commands in docs/publishing.md as they are written."""

import json
import shutil

import pytest
import yaml
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from buildctl.bundle import archive
from buildctl.workflows.keygen import keygen
from tests import manual, support
from tests.remotes import services

EXAMPLE = support.ROOT / "examples/consume"


@pytest.fixture
def shell(cli, project):
    shutil.copytree(
        EXAMPLE,
        project,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("build", "dist", "shelf"),
    )

    return lambda script, status=0, **variables: manual.shell(cli, script, status, variables)


def test_cmake_takes_the_pinned_bundle_and_no_other(shell, cli, project):
    compiler = {
        "CC": str(support.toolchain("linux-x86_64") / "bin/x86_64-conda-linux-gnu-gcc"),
        "CMAKE_GENERATOR": "Ninja",
    }
    assert "hello from a pinned bundle" in manual.follow(cli, EXAMPLE / "README.md", env=compiler)
    [stored] = project.glob("shelf/bundles/*/*.tar.zst")
    with support.serving(project / "shelf") as url:
        sha256 = stored.parent.name
        pin = f"-DGREET_SHA256={sha256} -DGREET_URL={url}/bundles/{sha256}/{stored.name}"
        assert "pinned bundle" in shell(
            f"cmake -S app -B web {pin}; cmake --build web; web/app", **compiler
        )
    stored.write_bytes(services.flipped(stored.read_bytes()))
    pin = f"-DGREET_SHA256={stored.parent.name} -DGREET_URL={stored}"
    assert "does not match" in shell(f"cmake -S app -B flipped {pin}", status=1, **compiler)


@pytest.mark.parametrize("direct", ["oci"], indirect=True)
def test_the_workflow_builds_signs_publishes_and_pulls(shell, project, direct, tmp_path):
    workflow = yaml.safe_load((EXAMPLE / "release.yml").read_text())
    variables = {name: workflow["env"][name] for name in ("RECIPE", "NAME")}
    variables |= {
        "REMOTE": direct.url,
        "ARCH": "aarch64",
        "SIGNING_KEY": keygen(project / "release").private.read_text(),
    }
    shell("buildctl lock ./greet")
    for step in workflow["jobs"]["release"]["steps"][2:]:
        assert "warning" not in shell(step["run"], **variables)
    [pulled] = project.glob("pulled/*.tar.zst")
    assert pulled.read_bytes() == (project / "dist" / pulled.name).read_bytes()

    archive.unpack(pulled, tmp_path / "unpacked")
    assert (
        JsonStrictValidator(SchemaVersion.V1_6).validate_str(
            (tmp_path / "unpacked/sbom.cdx.json").read_text()
        )
        is None
    )

    # Another machine, with no toolchain, is served by the cache that the workflow filled.
    other = {"BUILDCTL_HOME": str(tmp_path / "other"), **variables}
    build = 'buildctl build ./greet --arch aarch64 --cache "$REMOTE-cache"'
    shell(f"{build} --out again --json >result.json", **other)
    assert json.loads((project / "result.json").read_text())["bundles"][0]["cached"]
    assert (project / "again" / pulled.name).read_bytes() == pulled.read_bytes()
    assert not list(tmp_path.glob("other/conda/*"))


@pytest.mark.parametrize("direct", ["oci"], indirect=True)
def test_the_guide_to_publishing(shell, cli, project, direct):
    page = "docs/publishing.md"
    assert "made with release.pub" in manual.follow(cli, page)
    # With a trusted root given, cosign does not go to fetch Sigstore's.
    support.write(
        project,
        {"root.json": '{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}'},
    )
    swap = {"cosign ": f"{services.program('cosign')} ", "--key": "--trusted-root root.json --key"}
    nowhere = {"HTTPS_PROXY": f"http://127.0.0.1:{services.free_ports()[0]}", "HOME": str(project)}
    assert "Verified OK" in manual.follow(cli, page, "cosign ", swap, nowhere)

    shell(f"buildctl publish dist/*.tar.zst --to {direct.url}")
    repository = direct.url.removeprefix("oci://")
    login = f"--plain-http -u {services.USER} -p {services.PASSWORD} {repository}"
    swap = {"oras ": f"{services.program('oras')} ", "registry.example.com/team/bundles": login}
    assert "cyclonedx" in manual.follow(cli, page, "oras ", swap)
    assert (project / "greet-1.0-linux-aarch64.tar.zst").exists()
