"""What the tests that build with stand-ins share."""

import json
import shutil

from elftools.elf.elffile import ELFFile

from buildctl.core import archives
from buildctl.recipe import sdk
from tests import support
from tests.standins import upstream

TORCH = "2.15.0"


def forget_sdks(monkeypatch):
    """Hides the SDKs that this machine's variables name."""
    for name in sdk.described(support.ROOT):
        for variable in [
            *sdk.load(name, support.ROOT).variables,
            "ANDROID_HOME",
            "ANDROID_SDK_ROOT",
        ]:
            monkeypatch.delenv(variable, raising=False)
    monkeypatch.delenv("BUILDCTL_ACCEPT_LICENSES", raising=False)


def with_small_torch(name, project, monkeypatch):
    """Copies a built-in recipe into the project, changed only in taking the stand-in for torch. Returns its file."""
    file = (
        shutil.copytree(support.ROOT / "recipes" / name, project / "recipes" / name) / "recipe.yaml"
    )
    edit(file, f"torch=={TORCH}", f"torch=={TORCH}+standin")
    monkeypatch.setenv(
        "PIP_FIND_LINKS",
        str(upstream.torch_wheel(project.parent / "wheels", f"{TORCH}+standin").parent),
    )
    return file


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def unpack(bundle):
    folder = bundle["path"].with_name(bundle["sha256"])
    if not folder.exists():
        archives.unpack_top(bundle["path"], folder)
    return folder


def manifest(bundle):
    return json.loads((unpack(bundle) / "manifest.json").read_text())


def names(bundle, folder):
    return sorted(name for name in manifest(bundle)["files"] if name.startswith(f"{folder}/"))


def page_size(path):
    with path.open("rb") as file:
        return min(segment["p_align"] for segment in ELFFile(file).iter_segments("PT_LOAD"))


def api_level(path):
    with path.open("rb") as file:
        return int.from_bytes(
            ELFFile(file).get_section_by_name(".note.android.ident").data()[20:24], "little"
        )
