"""How time and memory grow with the input."""

import random

from benchmarks.measuring import Growth
from buildctl.core import files
from tests import support


def planning(bench):
    """A graph in which each recipe needs up to three others."""

    def costs(count):
        for n in range(count):
            needs = ", ".join(f"../r{child}" for child in range(3 * n + 1, min(3 * n + 4, count)))
            recipe = support.recipe(f"r{n}", f"needs: [{needs}]")
            support.write(
                bench.folder / f"recipes/r{n}",
                {"recipe.yaml": recipe, "src/CMakeLists.txt": f"project(r{n})"},
            )
        commands = bench.buildctl("explain", "r0", "--arch=aarch64"), bench.buildctl("list")
        return [bench.often(command, rounds=3) for command in commands]

    for name, small, large in zip(
        ("`explain`, which plans", "`list`"), costs(100), costs(1000), strict=True
    ):
        yield Growth(name, "100 and 1,000 recipes", small, large)


def hashing(bench):
    def costs(count):
        folder = support.write(bench.folder / f"tree{count}", support.HELLO)
        support.write(
            folder, {f"src/{n // 100}/{n}.c": b"int f%d(void);\n" % n * 100 for n in range(count)}
        )
        command = bench.buildctl("explain", folder, "--arch=aarch64")
        return bench.run(command), bench.often(command, rounds=3)

    names = "`explain`, hashing a source", "`explain`, with the hashes remembered"
    for name, small, large in zip(names, costs(12_000), costs(120_000), strict=True):
        yield Growth(name, "12,000 and 120,000 files", small, large)


def commands(bench):
    bench.run(bench.buildctl("keygen", "key"))
    small, large = _each_command(bench, 500), _each_command(bench, 5000)
    for name in small:
        yield Growth(
            f"`{name}`",
            "a bundle of 500 files, 10 MB, and ten times that",
            small[name],
            large[name],
        )
    for words in (["--help"], ["list"], ["show", "executorch"], ["doctor"]):
        cost = bench.often(bench.buildctl(*words))
        yield Growth(f"`{words[0]}`", "none", cost, cost)


def _each_command(bench, count):
    folder = support.write(bench.folder / f"project{count}", support.HELLO)
    support.write(
        folder,
        {
            f"src/data/{n // 100}/{n}": random.Random(n).randbytes(10_000).hex()
            for n in range(count)
        },
    )
    for name, more in {
        "src/CMakeLists.txt": "install(DIRECTORY data DESTINATION share)\n",
        "recipe.yaml": "tests: {starts: {run: [bin/hello]}}\n",
    }.items():
        (folder / name).write_text((folder / name).read_text() + more)
    store, remote, out = support.new_store(folder / "store"), folder / "remote", folder / "out"
    bundle, recipe = out / "hello-1.10-linux-aarch64.tar.zst", (folder, "--arch=aarch64")
    bench.run(bench.buildctl("fetch", *recipe, store=store))
    costs = {}
    for words in (
        ["build", *recipe, "--out", out],
        ["lock", *recipe],
        ["fetch", *recipe],
        ["shell", *recipe],
        ["inspect", bundle],
        ["verify", bundle],
        ["audit", bundle],
        ["run", bundle, "--", "hello"],
        ["test", bundle],
        ["sign", bundle, "--key", "key.key"],
        ["publish", bundle, "--to", remote],
        ["published", remote],
        ["pull", "hello", "--from", remote, "--out", folder / "pulled"],
        ["diff", bundle, folder / "pulled" / bundle.name],
        ["reproduce", bundle, "--source", f"hello={folder}/src"],
        ["new", folder / "src"],
        ["gc", "--dry-run"],
    ):
        costs[words[0]] = bench.run(bench.buildctl(*words, store=store))
    files.remove(folder)
    return costs
