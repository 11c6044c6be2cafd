"""Compiling a Relax model for a device, and saving it as `buildctl profile` takes it: MODEL.so and MODEL.npz."""

import importlib
import os
import sys
from pathlib import Path

import numpy
import tvm
from tvm import relax, s_tir
from tvm.support import cc, ndk

from buildctl.inputs import conda
from buildctl.recipe import catalog
from buildctl.store.context import Context

TARGETS = ("linux-aarch64", "android-aarch64", "adreno-clml")


def add_options(parser):
    parser.add_argument(
        "--target", choices=TARGETS, default=TARGETS[0], help="the first two are the Arm CPU"
    )
    parser.add_argument("--cpu", default="cortex-a53", help="LLVM's name for the CPU")
    parser.add_argument("--out", type=Path, default=Path("models"))


def check_tools(options):
    if options.target == "adreno-clml" and not tvm.get_global_func(
        "relax.ext.openclml", allow_missing=True
    ):
        sys.exit(
            "error: this TVM has no CLML code generator; build TVM with USE_CLML=ON and use its Python package"
        )
    if options.target != "linux-aarch64" and "TVM_NDK_CC" not in os.environ:
        sys.exit("error: set TVM_NDK_CC to the NDK's aarch64-linux-android28-clang++")


def save(model, name, options, **sample):
    """`sample` has input0, output0 and the tolerances."""
    android = options.target != "linux-aarch64"
    triple = "aarch64-linux-android" if android else "aarch64-linux-gnu"
    target = tvm.target.Target({"kind": "llvm", "mtriple": triple, "mcpu": options.cpu})
    if options.target == "adreno-clml":
        # TVM's Adreno pipeline uses this module without importing it.
        importlib.import_module("tvm.relax.backend.adreno.clml")
        compiled = tvm.compile(model, tvm.target.Target("qcom/adreno-opencl-clml", host=target))
        sample["device"] = "opencl"
    else:
        compiled = compile_for_cpu(model, target)
    path = options.out / f"{name}.so"
    path.parent.mkdir(parents=True, exist_ok=True)
    compiled.export_library(
        str(path), fcompile=ndk.create_shared if android else cc.cross_compiler(_linker())
    )
    numpy.savez(path.with_suffix(".npz"), **sample)
    print(path)


def run_here(model, array):
    machine = relax.VirtualMachine(compile_for_cpu(model, tvm.target.Target("llvm")), tvm.cpu())
    return machine["main"](tvm.runtime.tensor(array)).numpy()


def compile_for_cpu(model, target):
    passes = relax.backend.cpu_generic.pipeline
    steps = [
        *passes.legalize_passes(target),
        _schedule,
        *passes.dataflow_lower_passes(target),
        *passes.finalize_passes(target),
    ]
    return tvm.compile(model, target, relax_pipeline=tvm.transform.Sequential(steps))


@tvm.transform.module_pass(opt_level=0)
def _schedule(model, _context):
    """TVM leaves CPU loops as they are written. This puts channels on threads, and rows innermost, to vectorise."""
    for name, function in list(model.functions_items()):
        if isinstance(function, tvm.tirx.PrimFunc):
            schedule = s_tir.Schedule(function)
            for block in schedule.get_child_blocks(schedule.get_sblock("root")):
                loops = schedule.get_loops(block)
                if len(loops) > 4:
                    batch, channel, row, column, *window = loops
                    schedule.reorder(row, *window, column)
                    schedule.parallel(schedule.fuse(batch, channel))
                    schedule.decompose_reduction(block, window[0])
            model[name] = schedule.mod["main"]
    return model


def _linker():
    """buildctl's own compiler, so that the model needs no newer glibc than the bundle does."""
    context = Context()
    packages = catalog.load_platform("linux-aarch64", context.project).toolchain.conda
    return str(
        conda.environment(context, packages, "the aarch64 compiler")
        / "bin/aarch64-conda-linux-gnu-g++"
    )
