"""Compile a Relax model for a device, and save the MODEL.so and MODEL.npz that buildctl takes."""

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

TARGETS = {
    "linux-aarch64": ("aarch64-linux-gnu", "cortex-a53"),
    "linux-x86_64": ("x86_64-linux-gnu", "x86-64"),
    "android-aarch64": ("aarch64-linux-android", "cortex-a53"),
    "adreno-clml": ("aarch64-linux-android", "cortex-a53"),
}
"""Each target has LLVM's triple and a default CPU."""


def add_options(parser):
    """Add the options that say what to compile for, and where to."""
    parser.add_argument("--target", choices=TARGETS, default="linux-aarch64")
    parser.add_argument("--cpu", help="LLVM's name for the CPU (default: cortex-a53, or x86-64)")
    parser.add_argument("--opencl", action="store_true", help="compile for the target's GPU")
    parser.add_argument("--out", type=Path, default=Path("models"))


def check_tools(options):
    """Exit with advice if this machine lacks what the target needs."""
    has_clml = tvm.get_global_func("relax.ext.openclml", allow_missing=True)
    if options.target == "adreno-clml" and not has_clml:
        sys.exit(
            "error: this TVM has no CLML code generator;"
            " build TVM with USE_CLML=ON and use its Python package"
        )
    if not options.target.startswith("linux") and "TVM_NDK_CC" not in os.environ:
        sys.exit("error: set TVM_NDK_CC to the NDK's aarch64-linux-android28-clang++")


def save(model, name, options, **sample):
    """Compile a model and write its two files. `sample` has input0, output0 and the tolerances."""
    triple, default_cpu = TARGETS[options.target]
    cpu = tvm.target.Target({"kind": "llvm", "mtriple": triple, "mcpu": options.cpu or default_cpu})
    if options.target == "adreno-clml":
        compiled = _compile_for_gpu(model, "qcom/adreno-opencl-clml", cpu)
        device = "opencl"
    elif options.opencl:
        compiled = _compile_for_gpu(model, "qcom/adreno-opencl", cpu)
        device = "opencl"
    else:
        compiled = _compile_for_cpu(model, cpu)
        device = "cpu"

    path = options.out / f"{name}.so"
    path.parent.mkdir(parents=True, exist_ok=True)
    compiled.export_library(str(path), fcompile=_linker(options.target))
    numpy.savez(path.with_suffix(".npz"), device=device, **sample)
    print(path)


def _compile_for_gpu(model, tag, cpu):
    # TVM's Adreno pipeline uses this module without importing it.
    importlib.import_module("tvm.relax.backend.adreno.clml")
    return tvm.compile(model, tvm.target.Target(tag, host=cpu))


def _compile_for_cpu(model, cpu):
    passes = relax.backend.cpu_generic.pipeline
    steps = [
        *passes.legalize_passes(cpu),
        _schedule,
        *passes.dataflow_lower_passes(cpu),
        *passes.finalize_passes(cpu),
    ]
    return tvm.compile(model, cpu, relax_pipeline=tvm.transform.Sequential(steps))


@tvm.transform.module_pass(opt_level=0)
def _schedule(model, _context):
    """Put channels on threads, and rows innermost to vectorise: TVM leaves CPU loops as written."""
    for name, function in list(model.functions_items()):
        if not isinstance(function, tvm.tirx.PrimFunc):
            continue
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


def _linker(target):
    """Give the NDK's linker or buildctl's own, so that a model needs no more than its bundle."""
    if not target.startswith("linux"):
        return ndk.create_shared
    context = Context()
    platform = catalog.load_platform(target, context.project)
    folder = conda.environment(context, platform.toolchain.conda, f"the {target} compiler")
    compiler = folder / f"bin/{platform.arch}-conda-linux-gnu-g++"
    # On x86-64, float16 is converted by functions that an older device's libgcc lacks.
    return cc.cross_compiler(str(compiler), options=["-static-libgcc"])
