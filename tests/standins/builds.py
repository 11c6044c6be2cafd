"""What the tests that build with stand-ins share."""

import json
import re
import shutil

from elftools.elf.elffile import ELFFile

from buildctl.core import archives
from buildctl.recipe import sdk
from tests import support
from tests.standins import upstream


def forget_sdks(monkeypatch):
    """Hide the SDKs that this machine's variables name."""
    variables = ["ANDROID_HOME", "ANDROID_SDK_ROOT", "BUILDCTL_ACCEPT_LICENSES"]
    for name in sdk.described(support.ROOT):
        variables += sdk.load(name, support.ROOT).variables
    for variable in variables:
        monkeypatch.delenv(variable, raising=False)


def copy_recipe(name, project):
    """Copy a built-in recipe into a project, where it hides the original, and give its file."""
    folder = shutil.copytree(support.ROOT / "recipes" / name, project / "recipes" / name)
    return folder / "recipe.yaml"


def with_small_torch(name, project, monkeypatch=None):
    """Copy a built-in recipe as `copy_recipe` does, and make it take the stand-in for torch."""
    file = copy_recipe(name, project)
    upstream.torch_wheel(file.parent / "torch.whl")
    pin = r"pypi: torch\n +file: .*\n +sha256: .*"
    text, count = re.subn(pin, "path: torch.whl", file.read_text())
    assert count == 1
    file.write_text(text)
    return file


def edit(file, old, new):
    """Replace a text that the file must have."""
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def unpack(bundle):
    """Give a folder with the files of a bundle from `Cli.build`."""
    folder = bundle["path"].with_name(bundle["sha256"])
    if not folder.exists():
        archives.unpack_top(bundle["path"], folder)
    return folder


def manifest(bundle):
    """Give a bundle's manifest as plain data."""
    return json.loads((unpack(bundle) / "manifest.json").read_text())


def names(bundle, folder):
    """Give the paths of a bundle's files in one of its folders."""
    return sorted(name for name in manifest(bundle)["files"] if name.startswith(f"{folder}/"))


def page_size(path):
    """Give the largest page size that an ELF file can be loaded with."""
    with path.open("rb") as file:
        return min(segment["p_align"] for segment in ELFFile(file).iter_segments("PT_LOAD"))


def api_level(path):
    """Give the Android API level that an ELF file was linked for."""
    with path.open("rb") as file:
        note = ELFFile(file).get_section_by_name(".note.android.ident").data()
    return int.from_bytes(note[20:24], "little")
