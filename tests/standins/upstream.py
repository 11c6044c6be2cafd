"""Small source trees in the place of ExecuTorch's and TVM's, and a wheel in the place of torch's 500 MB."""

import hashlib
import shutil
import subprocess
import zipfile
from pathlib import Path

from tests import support

HERE = Path(__file__).parent
TVM = HERE / "tvm"
_XNNPACK = "backends/xnnpack/third-party/XNNPACK"


def executorch(
    folder, kleidiai_url="https://example.invalid/kleidiai.zip", kleidiai_sha256="0" * 64
):
    shutil.copytree(HERE / "executorch", folder, ignore=shutil.ignore_patterns("__pycache__"))
    download = folder / _XNNPACK / "cmake/DownloadKleidiAI.cmake"
    download.write_text(
        download.read_text().replace("<url>", kleidiai_url).replace("<sha256>", kleidiai_sha256)
    )
    return folder


def kleidiai(path):
    """Writes the archive that XNNPACK downloads while it configures, and returns its sha256."""
    kernels = "void kai_run_matmul_clamp_neon_dotprod(void) {}\nvoid kai_run_matmul_clamp_neon_i8mm(void) {}\n"
    _zip(
        path,
        {
            "kleidiai/CMakeLists.txt": "add_library(kleidiai kernels.c)\n",
            "kleidiai/kernels.c": kernels,
        },
    )
    return hashlib.sha256(path.read_bytes()).hexdigest()


def torch_wheel(folder, version):
    path = folder / f"torch-{version}-py3-none-any.whl"
    info = f"torch-{version}.dist-info"
    files = {
        "torchgen/__init__.py": "",
        "torchgen/packaged/ATen/native/native_functions.yaml": "- func: add\n- func: mul\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\nRequires-Dist: triton\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    _zip(path, files)
    return path


def repository(tree, submodules, others):
    """Makes the tree a git repository, and each of these folders a submodule with its origin in `others`."""
    git(tree, "init", "--quiet")
    for number, path in enumerate(submodules):
        origin = others / str(number)
        if (tree / path).exists():
            shutil.move(tree / path, origin)
        support.write(origin, {"README": path})
        repository(origin, [], others)
        git(tree, "submodule", "--quiet", "add", origin.as_uri(), path)
    git(tree, "add", ".")
    git(tree, "commit", "--quiet", "--message", "Everything")
    return git(tree, "rev-parse", "HEAD")


def git(folder, *arguments):
    settings = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]
    return subprocess.check_output(["git", *settings, *arguments], cwd=folder, text=True).strip()


def _zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
