"""These benchmarks run what gcc and clang have made of the same sources, on this x86-64 machine."""

import json
import subprocess
from pathlib import Path

from benchmarks import projects
from benchmarks.measuring import CodeSpeed
from buildctl.bundle import archive
from tests import support
from tests.recipes.upstream_sources import archived, arguments, xnnpack_sources

PROGRAMS = Path(__file__).parent / "programs"
ROUNDS = 7
"""The programs take turns so often, and the quickest run of each counts."""


def compare(bench):
    """Time a program on each of xnnpack, brotli and yaml-cpp."""
    sources = xnnpack_sources()
    wanted = [_program_recipe(bench, "xnnpack", "xnnpack"), *arguments(archived(sources))]
    yield _row(bench, "xnnpack: a convolution and an int8 layer", wanted, "bin/work")

    text = bench.folder / "text"
    files = sorted(sources["xnnpack"].glob("src/operators/*.c"))
    text.write_bytes(b"".join(file.read_bytes() for file in files))
    wanted = [projects.start(bench, "brotli")]
    yield _row(bench, "brotli: compressing C sources", wanted, "bin/brotli", "--stdout", text)

    wanted = [_program_recipe(bench, "yaml-cpp", projects.start(bench, "yaml-cpp"))]
    yield _row(bench, "yaml-cpp: reading and writing", wanted, "bin/work")


def _program_recipe(bench, name, needed):
    body = f"needs: [{json.dumps(str(needed))}]"
    recipe = support.recipe("work", body, json.dumps({"path": str(PROGRAMS / name)}))
    return support.write(bench.folder / f"{name}-work", {"recipe.yaml": recipe})


def _row(bench, title, wanted, program, *words):
    commands = {}
    for compiler in ("gcc", "clang"):
        build = bench.buildctl("build", *wanted, "--arch=x86_64", "--json", "--compiler", compiler)
        answer = subprocess.check_output(list(map(str, build)), cwd=bench.folder)
        (bundle,) = json.loads(answer)["bundles"]
        folder = bench.folder / f"{title} {compiler}"
        archive.unpack(bench.folder / bundle["path"], folder)
        commands[compiler] = [folder / program, *words]
    costs = {compiler: [] for compiler in commands}
    for _ in range(ROUNDS):
        for compiler, command in commands.items():
            costs[compiler].append(bench.run(command))
    return CodeSpeed(title, min(costs["gcc"]), min(costs["clang"]))
