"""After any edits, reverts, option changes and interruptions, a bundle equals a clean build's."""

import os
import random
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests import support
from tests.support import Cli, cmake_lists, recipe, write

RECIPE = "options: {level: {default: 0}}\ncmake: {defines: {LEVEL: $(options.level)}}"
# The build file hides several of its dependencies, as real ones do.
CMAKE = """
    include(ExternalProject)
    ExternalProject_Add(vendor SOURCE_DIR ${CMAKE_SOURCE_DIR}/vendor BUILD_IN_SOURCE ON
      CONFIGURE_COMMAND "" BUILD_COMMAND make CC=${CMAKE_C_COMPILER} v.o INSTALL_COMMAND ""
      BUILD_BYPRODUCTS ${CMAKE_SOURCE_DIR}/vendor/v.o)
    file(GLOB parts part*.c)
    file(STRINGS version.h version REGEX VERSION)
    string(REGEX MATCH "[0-9]+" version "${version}")
    file(SIZE ${CMAKE_SOURCE_DIR}/blob size)
    configure_file(copied.h inc/copied.h COPYONLY)
    add_custom_command(OUTPUT table.c
      COMMAND sed s/SHARED/MADE/ ${CMAKE_SOURCE_DIR}/late/shared.h > table.c
      COMMAND cat ${CMAKE_SOURCE_DIR}/table.in >> table.c)
    add_custom_target(list ALL COMMAND echo app >> list.txt)
    add_compile_options(-g -Wa,-I${CMAKE_SOURCE_DIR})
    include_directories(early late ${CMAKE_BINARY_DIR})
    add_library(parts STATIC ${parts} table.c)
    add_executable(app main.c)
    target_compile_definitions(app PRIVATE "SETTINGS=${version} + ${LEVEL} + ${size} + @")
    target_link_libraries(app parts ${CMAKE_SOURCE_DIR}/vendor/v.o)
    install(TARGETS app parts)
    install(FILES notes.txt ${CMAKE_BINARY_DIR}/list.txt DESTINATION share)
"""
MAIN = """
    #include "shared.h"
    #include "inc/copied.h"
    int main(void) { return SHARED + COPIED + SETTINGS + @; }
"""
PROBING = """
    #if __has_include("optional.h")
    int is_there;
    #endif
    int two(void) { return @; }
"""
# In each template, @ stands for the file's present number.
TEMPLATES = {
    "CMakeLists.txt": cmake_lists(CMAKE),
    "main.c": MAIN,
    "part1.c": '#include "shared.h"\nint one(void) { return SHARED + @; }',
    "part2.c": PROBING,
    "part3.c": 'asm(".data\\n.inc" "bin \\"blob\\"\\n.text"); int three = @;',
    "late/shared.h": "#define SHARED @\n",
    "early/shared.h": "#define SHARED 1@\n",
    "shared.h": "#define SHARED 2@\n",
    "optional.h": "",
    "copied.h": "#define COPIED @\n",
    "version.h": "#define VERSION @\n",
    "table.in": "int table = MADE + @;\n",
    "blob": "@",
    "vendor/v.c": '#include "v.h"\nint vendored = V + @;',
    "vendor/v.h": "#define V @\n",
    "notes.txt": "@",
}
COMING_AND_GOING = ("early/shared.h", "shared.h", "optional.h", "part3.c")
ACTIONS = [*["edit"] * 4, *["toggle"] * 3, "revert", "option", "interrupt", "break", "gc"]
FILE_SYSTEMS = {
    "ext4": (["mkfs.ext4", "-q"], "loop"),
    "noatime": (["mkfs.ext4", "-q"], "loop,noatime"),
    "reflinks": (["mkfs.xfs", "-q", "-m", "reflink=1"], "loop"),
}


@contextmanager
def mounted(kind, folder):
    """Yield a folder on a new file system of this kind."""
    make, options = FILE_SYSTEMS[kind]
    support.require(os.getuid() == 0, "needs root, to mount a file system")
    support.require_programs(make[0])
    image = folder / "image"
    with image.open("wb") as file:
        file.truncate(400 << 20)
    subprocess.run([*make, image], check=True)
    (folder / "mounted").mkdir()
    subprocess.run(["mount", "-o", options, image, folder / "mounted"], check=True)
    try:
        yield folder / "mounted"
    finally:
        subprocess.run(["umount", "--lazy", folder / "mounted"], check=True)
        image.unlink()


def lay_out(project, state):
    """Bring the project into a state, and give the arguments that build it."""
    write(project, {"recipe.yaml": recipe("app", RECIPE)})
    # An empty folder is part of a source, so it must be there whether or not its header has been.
    (project / "src/early").mkdir(parents=True, exist_ok=True)
    for name, template in TEMPLATES.items():
        path = project / "src" / name
        text = template.replace("@", str(state[name]))
        if state[name] is None:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_text() != text:
            write(project / "src", {name: text.encode()})
    return ".", "--arch", "aarch64", "-o", f"level={state['level']}"


def next_state(chance, action, states):
    state = states[-1]
    if action == "revert":
        return chance.choice(states)
    if action == "option":
        return state | {"level": 1 - state["level"]}
    if action == "toggle":
        name = chance.choice(COMING_AND_GOING)
        return state | {name: 0 if state[name] is None else None}
    return state | {chance.choice(list(TEMPLATES)): chance.randrange(1, 99)}


def disturb(cli, chance, action, state):
    if action == "break":
        cli("build", *lay_out(cli.cwd, state | {"part1.c": "oops"}), status=1)
    elif action == "gc":
        cli("gc", "--max-size", "100kB")
    elif action == "interrupt":
        command = cli.command("build", *lay_out(cli.cwd, state | {"late/shared.h": 100}))
        with subprocess.Popen(command, cwd=cli.cwd, env=cli.environment) as running:
            time.sleep(chance.uniform(0.2, 1.2))
            running.kill()


@pytest.mark.parametrize(
    ("kind", "seed", "steps"),
    [
        *((kind, seed, 5) for seed, kind in enumerate(FILE_SYSTEMS)),
        *(
            pytest.param(kind, seed, 25, marks=pytest.mark.slow)
            for seed, kind in enumerate([*FILE_SYSTEMS] * 2, 3)
        ),
    ],
)
def test_whatever_came_before_the_bundle_is_the_clean_one(tmp_path, kind, seed, steps):
    chance = random.Random(seed)
    states = [dict.fromkeys([*TEMPLATES, "level"], 0) | dict.fromkeys(COMING_AND_GOING[:3])]
    clean_digests = {}
    with mounted(kind, tmp_path) as folder:
        cli = Cli(folder / "project", support.new_store(folder / "store"))
        cli.build(*lay_out(cli.cwd, states[0]))
        for _ in range(steps):
            action = chance.choice(ACTIONS)
            states.append(next_state(chance, action, states))
            disturb(cli, chance, action, states[-1])
            arguments = lay_out(cli.cwd, states[-1])
            key = str(states[-1])
            if key not in clean_digests:
                empty = Cli(cli.cwd, support.new_store(tmp_path / "clean"))
                clean_digests[key] = empty.build(*arguments, "--out", tmp_path)["sha256"]
                shutil.rmtree(empty.store)
            assert cli.build(*arguments)["sha256"] == clean_digests[key], (action, states[-2:])
