"""These helpers build a small project again and again, and tell what each build compiled."""

import re

from tests import support

RECIPE = "schema: 1\nname: app\nversion: 1\nsources:\n  app: {path: src}\n"
HEAD = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\n"
PROGRAM = "add_executable(app main.c)\ninstall(TARGETS app)\n"


def lay_out(project, cmake, files=None, recipe=""):
    """Write a project with this CMake code, these files in src/, and more lines of recipe."""
    sources = {"CMakeLists.txt": support.cmake_lists(cmake), "main.c": "int main(void) {}\n"}
    support.write(project / "src", sources | (files or {}))
    return support.write(project, {"recipe.yaml": support.recipe("app", recipe)})


def printing(expression, head="", conversion="%d"):
    """Give a C program that prints an expression."""
    return (
        f'#include <stdio.h>\n{head}\nint main(void) {{ printf("{conversion}", {expression}); }}\n'
    )


def build(cli, *arguments, **options):
    """Build the project for aarch64, and give its entry in the JSON."""
    return cli.build(".", "--arch", "aarch64", *arguments, **options)


def log(cli):
    """Give the log of the last build."""
    logs = (cli.store / "logs").iterdir()
    return max(logs, key=lambda file: file.stat().st_mtime_ns).read_text()


def compiled(cli):
    """Give the sorted names of the files that the last build did not take from the cache."""
    return sorted(re.findall(r"(?m)^buildctl: compiled .*/(.+)$", log(cli)))


def reused(cli):
    """Give the sorted names of the files whose objects the last build took from the cache."""
    return sorted(re.findall(r"(?m)^buildctl: reused .*/(.+)$", log(cli)))


def prints(cli, bundle):
    """Give what the bundle's program prints."""
    return cli("run", bundle["path"], "--", "app").stdout.strip()


def clean(cli, *arguments, **options):
    """Build the project in an empty store, whose path has another length, a space and an accent."""
    count = len(list(cli.store.parent.iterdir()))
    other = support.Cli(cli.cwd, support.new_store(cli.store.with_name(f"autre dépôt {count}")))
    return build(other, "--out", other.store / "out", *arguments, **options)
