"""Compile the self-test model to the C files beside this script. Run it when TVM's version changes.

As C, one model serves every architecture, and building the bundle needs no TVM compiler.
"""

import tarfile
import tempfile
from pathlib import Path

import tvm
from tvm import relax

POOLS = {"max_pool": relax.op.nn.max_pool2d, "avg_pool": relax.op.nn.avg_pool2d}

builder = relax.BlockBuilder()
for name, pool in POOLS.items():
    image = relax.Var("image", relax.TensorType((1, 2, 9, 9), "float32"))
    with builder.function(name, [image]):
        builder.emit_func_output(builder.emit(pool(image, pool_size=3, strides=2)))

# The checks of the arguments would be nine tenths of the code.
with tvm.transform.PassContext(config={"tirx.disable_assert": True}):
    compiled = tvm.compile(builder.get(), tvm.target.Target("c", host="c"))

with tempfile.NamedTemporaryFile(suffix=".tar") as packed:
    compiled.export_library(packed.name)
    with tarfile.open(packed.name) as archive:
        archive.extractall(Path(__file__).parent, filter="data")
