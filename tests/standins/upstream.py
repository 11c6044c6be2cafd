"""Small trees in the place of ExecuTorch's and TVM's, and a wheel in the place of torch's."""

import hashlib
import shutil
import zipfile
from pathlib import Path

from tests import support

HERE = Path(__file__).parent
TVM = HERE / "tvm"
XNNPACK = "backends/xnnpack/third-party/XNNPACK"


def executorch(
    folder, kleidiai_url="https://example.invalid/kleidiai.zip", kleidiai_sha256="0" * 64
):
    """Make a checkout of ExecuTorch, whose XNNPACK downloads KleidiAI from the address."""
    shutil.copytree(HERE / "executorch", folder, ignore=shutil.ignore_patterns("__pycache__"))
    download = folder / XNNPACK / "cmake/DownloadKleidiAI.cmake"
    text = download.read_text().replace("<url>", kleidiai_url)
    download.write_text(text.replace("<sha256>", kleidiai_sha256))
    return folder


def kleidiai(path):
    """Write the archive that XNNPACK downloads while it configures, and give its sha256."""
    kernels = (
        "void kai_run_matmul_clamp_neon_dotprod(void) {}\n"
        "void kai_run_matmul_clamp_neon_i8mm(void) {}\n"
    )
    files = {
        "kleidiai/CMakeLists.txt": "add_library(kleidiai kernels.c)\n",
        "kleidiai/kernels.c": kernels,
    }
    _zip(path, files)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def torch_wheel(path):
    """Write a wheel with the files of torch that ExecuTorch's build reads, and one more."""
    files = {
        "torch/__init__.py": "raise ImportError('the build must not import torch')\n",
        "torch/include/ATen/cpu/vec/vec.h": "",
        "torch/lib/libtorch_cuda.so": "",
        "torchgen/__init__.py": "",
        "torchgen/packaged/ATen/native/native_functions.yaml": "- func: add\n- func: mul\n",
        "torch-2.15.0.dist-info/licenses/LICENSE": "Stands in for torch's licence.\n",
    }
    _zip(path, files)


def repository(tree, submodules, origins):
    """Make the tree a git repository with these folders as submodules, and give its commit."""
    made = {}
    for number, path in enumerate(submodules):
        origin = origins / str(number)
        shutil.move(tree / path, origin)
        made[path] = support.repository(origin, {}).as_uri()
    return support.git(support.repository(tree, {}, made), "rev-parse", "HEAD")


def _zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
