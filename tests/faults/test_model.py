"""After any sequence of edits, reverts, option changes and interruptions, a bundle equals that of a clean build."""

import random
import shutil
import subprocess
import time

import pytest

from tests import support
from tests.support import Cli, cmake_lists, recipe, write

BODY = "options: {level: {default: 0}}\ncmake: {defines: {LEVEL: $(options.level)}}"
# The build file hides several of its dependencies, as real ones do.
CMAKE = """
    file(GLOB parts part*.c)
    file(STRINGS version.h version REGEX VERSION)
    string(REGEX MATCH "[0-9]+" version "${version}")
    add_custom_command(OUTPUT table.c COMMAND sed s/SHARED/MADE/ ${CMAKE_SOURCE_DIR}/shared.h > table.c
      COMMAND cat ${CMAKE_SOURCE_DIR}/table.in >> table.c)
    add_library(parts STATIC ${parts} table.c)
    add_executable(app main.c)
    target_compile_definitions(app PRIVATE CONFIGURED=${version} LEVEL=${LEVEL} EXTRA=@)
    target_compile_options(app PRIVATE -g)
    target_link_libraries(app parts)
    install(TARGETS app parts)
    install(FILES notes.txt DESTINATION share)
"""
TEMPLATES = {
    "CMakeLists.txt": cmake_lists(CMAKE),
    "main.c": '#include "shared.h"\n#include "version.h"\nint main(void) { return SHARED + VERSION + CONFIGURED + LEVEL + EXTRA + @; }',  # noqa: E501
    "part1.c": '#include "shared.h"\nint one(void) { return SHARED + @; }',
    "part2.c": "int two(void) { return @; }",
    "shared.h": "#define SHARED @\n",
    "version.h": "#define VERSION @\n",
    "table.in": "int table = MADE + @;\n",
    "notes.txt": "@",
    "unread.txt": "@",
}
LIKELY = ["main.c", "part1.c", "shared.h"] * 3


@pytest.mark.parametrize(
    ("seed", "steps"),
    [(0, 12), *(pytest.param(seed, 25, marks=pytest.mark.slow) for seed in range(1, 7))],
)
def test_whatever_came_before_the_bundle_is_the_clean_one(cli, project, tmp_path, seed, steps):
    chance = random.Random(seed)
    states = [dict.fromkeys([*TEMPLATES, "level"], 0)]
    clean = {}

    def lay_out(state):
        for name, template in TEMPLATES.items():
            path, text = project / "src" / name, template.replace("@", str(state[name]))
            if state[name] is None:
                path.unlink(missing_ok=True)
            elif not path.exists() or path.read_text() != text:
                write(project, {"recipe.yaml": recipe("app", BODY), f"src/{name}": text.encode()})
        return ".", "--arch", "aarch64", "-o", f"level={state['level']}"

    for _ in range(steps):
        edit = {chance.choice([*LIKELY, *TEMPLATES]): chance.randrange(1, 9)}
        action = chance.choice(
            ["edit"] * 5 + ["revert", "option", "remove", "interrupt", "break", "gc"]
        )
        change = {"option": {"level": 1 - states[-1]["level"]}, "remove": {"part2.c": None}}.get(
            action, edit
        )
        states.append(chance.choice(states) if action == "revert" else states[-1] | change)
        if action == "break":
            cli("build", *lay_out(states[-1] | {"part1.c": "oops"}), status=1)
        elif action == "gc":
            cli("gc", "--max-size", "100kB")
        elif action == "interrupt":
            other = lay_out(states[-1] | {"shared.h": 99})
            with subprocess.Popen(
                cli.command("build", *other), cwd=project, env=cli.environment
            ) as running:
                time.sleep(chance.uniform(0.2, 0.9))
                running.kill()
        arguments = lay_out(states[-1])
        if (key := str(states[-1])) not in clean:
            clean[key] = Cli(project, support.new_store(tmp_path / "clean")).build(
                *arguments, "--out", tmp_path
            )["sha256"]
            shutil.rmtree(tmp_path / "clean")
        assert cli.build(*arguments)["sha256"] == clean[key], (action, states[-2:])
