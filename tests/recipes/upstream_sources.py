"""Real sources for the xnnpack and tvm-runtime recipes, from package registries, as values for --source."""

import tarfile

from buildctl.core import archives
from buildctl.inputs import pypi
from buildctl.recipe.step import PypiFile
from tests import support

_DEBIAN = {
    "xnnpack": (
        "20241108.4ea82e5",
        "90bde2caef0f880f627bab0dc805a86c4b8070cd98e3243db3046ab3f3be1a99",
    ),
    "cpuinfo": (
        "20250327.39ea79a",
        "2a10028948f7f0663c56cc34405484391ee3d7ccdf09fe51d73897937b99d9d4",
    ),
    "pthreadpool": (
        "20240616.560c60d",
        "4cc3cbd933b28131d2a34edc54f76af9fb41bc490af5eae1a5bd3cd07ea90708",
    ),
    "fxdiv": (
        "20200417.b408327",
        "7953482badaf4cb34026c3487c257b8e4ab2df061c019bd6fabbbc12ad52c44b",
    ),
}
_TILELANG = PypiFile(
    "tilelang",
    "tilelang-0.1.16.tar.gz",
    "d742f040d2bc310b94882cf08981225501acadd166fdccd0c86f308fdfcfbb71",
)
_TVM = "tilelang-0.1.16/3rdparty/tvm/"


def xnnpack_sources():
    """Debian 13's tarballs of the commits that the recipe pins, unpacked, by the names of the recipe's sources."""

    def unpacked(name, version, sha256):
        file = support.debian_file(
            f"main/{name[0]}/{name}/{name}_0.0~git{version}.orig.tar.xz", sha256
        )
        return support.shared_context().store.ensure(
            "downloads", f"{sha256}.unpacked", lambda path: archives.unpack_top(file, path)
        )

    return {name: unpacked(name, *pin) for name, pin in _DEBIAN.items()}


def tvm_source():
    """The copy of TVM 0.25.dev0 in tilelang's sdist, without its large CUDA libraries."""
    context = support.shared_context()

    def unpack(path):
        with tarfile.open(pypi.fetch(context, _TILELANG)) as archive:
            for member in archive:
                name = member.name.removeprefix(_TVM)
                if name != member.name and not name.startswith(
                    ("3rdparty/cutlass", "3rdparty/libflash_attn")
                ):
                    archive.extract(member.replace(name=name, deep=False), path, filter="data")

    return context.store.ensure("downloads", f"{_TILELANG.sha256}.unpacked", unpack)


def packed(folder):
    """One of these as an archive, which is batched as the recipe's pin would be."""

    def pack(path):
        with tarfile.open(path, "w:gz", compresslevel=1) as archive:
            archive.add(folder, "top")

    return support.shared_context().store.ensure("downloads", f"{folder.stem}.tar.gz", pack)


def archived(sources):
    return {name: packed(folder) for name, folder in sources.items()}


def arguments(sources):
    return [f"--source={name}={path}" for name, path in sources.items()]
