"""Recipes that need each other, tools, stages, and several builds in one call."""

import json
import tarfile

from buildctl.builders import jobs
from buildctl.bundle import archive
from buildctl.core import digests
from tests import support
from tests.support import cmake_lists, recipe, write

ARM = ("--arch", "aarch64")
GRAPH = {
    "recipes/base/recipe.yaml": recipe("base", ""),
    "recipes/base/src/CMakeLists.txt": cmake_lists("""
        add_library(base SHARED base.c)
        find_library(MATH m REQUIRED)
        target_link_libraries(base PUBLIC ${MATH})
        target_include_directories(base INTERFACE
          $<INSTALL_INTERFACE:${CMAKE_INSTALL_PREFIX}/include>)
        install(TARGETS base EXPORT base)
        install(EXPORT base FILE base-config.cmake DESTINATION lib/cmake/base)
        install(FILES base.h DESTINATION include)
        file(WRITE ${CMAKE_BINARY_DIR}/base.pc
          "prefix=${CMAKE_INSTALL_PREFIX}\\nName: base\\nDescription: d\\nVersion: 1\\n"
          "Cflags: -I\\${prefix}/include\\nLibs: -L${CMAKE_INSTALL_PREFIX}/lib -lbase\\n")
        install(FILES ${CMAKE_BINARY_DIR}/base.pc DESTINATION lib/pkgconfig)
    """),
    "recipes/base/src/LICENSE": "Use it.\n",
    "recipes/base/src/base.h": "int base(void);\n",
    "recipes/base/src/base.c": "int base(void) { return 40; }\n",
    "recipes/middle/recipe.yaml": recipe("middle", "needs: base"),
    "recipes/middle/src/CMakeLists.txt": cmake_lists("""
        find_package(PkgConfig REQUIRED)
        pkg_check_modules(BASE REQUIRED IMPORTED_TARGET base)
        add_library(middle STATIC middle.c)
        target_link_libraries(middle PRIVATE PkgConfig::BASE)
        install(TARGETS middle)
    """),
    "recipes/middle/src/middle.c": "#include <base.h>\nint middle(void) { return base() + 1; }\n",
    "recipes/generator/recipe.yaml": recipe("generator", ""),
    "recipes/generator/src/CMakeLists.txt": cmake_lists(
        "add_executable(generate main.c)\ninstall(TARGETS generate)"
    ),
    "recipes/generator/src/main.c": """
        #include <stdio.h>
        int main(void) { puts("#define ONE 1"); }
    """,
    "recipes/app/recipe.yaml": recipe(
        "app",
        """
        needs: [../middle]
        tools: {generator: generator}
        cmake:
          defines: {GENERATE: $(tools.generator)/bin/generate}
        """,
    ),
    "recipes/app/src/CMakeLists.txt": cmake_lists("""
        find_package(base REQUIRED)
        find_library(MIDDLE middle REQUIRED)
        execute_process(COMMAND ${GENERATE} OUTPUT_FILE ${CMAKE_BINARY_DIR}/one.h
          COMMAND_ERROR_IS_FATAL ANY)
        add_executable(app main.c)
        target_include_directories(app PRIVATE ${CMAKE_BINARY_DIR})
        target_link_libraries(app ${MIDDLE} base)
        install(TARGETS app)
    """),
    "recipes/app/src/main.c": """
        #include <stdio.h>
        #include "one.h"
        int middle(void);
        int main(void) { printf("%d", middle() + ONE); }
    """,
}


def test_needs_and_tools_and_how_far_a_change_reaches(cli, project, tmp_path):
    write(project, GRAPH)
    first = cli.build("app", *ARM)
    assert cli("run", first["path"], "--", "app").stdout == "42"
    listed = archive.read_manifest(first["path"]).files
    assert "lib/libbase.so" in listed and any(name.endswith("base/LICENSE") for name in listed)

    write(
        project, {"recipes/base/src/base.c": "int base(void) { return 40; } /* the same code */\n"}
    )
    reasons = {
        each["bundle"].partition("-")[0]: each["reasons"]
        for each in cli.json("explain", "app", *ARM)["bundles"]
    }
    assert reasons["base"] == ["sources.base: base.c changed"]
    assert reasons["middle"] == ["base, one of its `needs`, changed"]
    done = cli("build", "app", *ARM, "--json")
    assert (
        "build base" in done.stderr
        and "build middle" not in done.stderr
        and "build app" not in done.stderr
    )
    clean = support.Cli(project, support.new_store(tmp_path / "another store"))
    assert (
        json.loads(done.stdout)["bundles"][0]["sha256"]
        == clean.build("app", *ARM)["sha256"]
        != first["sha256"]
    )

    write(project, {"recipes/base/src/base.c": "int base(void) { return 50; }\n"})
    assert cli("run", cli.build("app", *ARM)["path"], "--", "app").stdout == "52"


def test_a_needed_package_finds_the_usual_folders_that_it_left_empty(cli, project):
    files = {
        "base/recipe.yaml": recipe("base", ""),
        "base/src/config.in": "@PACKAGE_INIT@\nset_and_check(BASE_PROGRAMS @PACKAGE_PROGRAMS@)\n",
        "base/src/CMakeLists.txt": cmake_lists(
            """
            include(CMakePackageConfigHelpers)
            set(PROGRAMS bin)
            configure_package_config_file(config.in base-config.cmake
              INSTALL_DESTINATION lib/cmake/base PATH_VARS PROGRAMS)
            install(FILES ${CMAKE_BINARY_DIR}/base-config.cmake DESTINATION lib/cmake/base)
            """,
            "NONE",
        ),
        "recipe.yaml": recipe("app", "needs: ./base"),
        "src/CMakeLists.txt": cmake_lists(
            "find_package(base REQUIRED)\ninstall(FILES CMakeLists.txt DESTINATION share)", "NONE"
        ),
    }
    bundle = cli.build(write(project, files), *ARM)["path"]
    assert "share/CMakeLists.txt" in archive.read_manifest(bundle).files


def test_with_no_recipe_named_lock_takes_the_projects_for_all_that_they_build_for(
    cli, project, tmp_path
):
    assert "this folder has none" in cli("build", status=2).stderr
    upstream = support.repository(tmp_path / "upstream", {"a": ""})
    for tag in ("vS", "vL"):
        support.git(upstream, "tag", tag)
    source = f"{{git: {upstream}, tag: v$(options.size)}}"
    narrow = recipe(
        "narrow",
        "platforms: [linux-aarch64, android-aarch64]\noptions: {size: {values: [S, L]}}",
        source,
    )
    wide = recipe("wide", "needs: narrow\noptions: {size: {default: S}}", "{path: .}")
    write(project, {"recipes/narrow/recipe.yaml": narrow, "recipes/wide/recipe.yaml": wide})
    said = cli("lock", "-o", "size=S", "-o", "size=L").stderr
    assert "wide is not pinned for linux-x86_64" in said
    (project / "buildctl.lock").unlink()
    cli("lock", "narrow")
    assert sorted(json.loads((project / "buildctl.lock").read_text())["git"]) == [
        f"{upstream} vL",
        f"{upstream} vS",
    ]


def test_recipes_that_need_each_other_are_named(cli, project):
    write(
        project,
        {
            "recipes/a/recipe.yaml": recipe("a", "needs: b"),
            "recipes/b/recipe.yaml": recipe("b", "needs: a"),
        },
    )
    assert "a → b → a" in cli("build", "a", status=2).stderr


def test_stages_run_in_their_order_and_find_each_other(cli, project):
    body = """
        cmake:
          defines: {SHARED_BY_BOTH: 7}
          stages:
            z-first: {source: library, generator: make}
            a-second: {source: program, targets: app}
        bundle:
          bin/app: $(build)/app
          include/: $(install)/include/*.h
          share/notes.txt: notes.txt
    """
    files = {
        "recipe.yaml": recipe("two", body),
        "notes.txt": "beside the recipe",
        "src/library/CMakeLists.txt": cmake_lists("""
            file(WRITE ${CMAKE_BINARY_DIR}/n.h "#define N ${SHARED_BY_BOTH}")
            install(FILES ${CMAKE_BINARY_DIR}/n.h DESTINATION include)
        """),
        "src/program/CMakeLists.txt": cmake_lists("""
            find_path(HEADERS n.h REQUIRED)
            include_directories(${HEADERS})
            add_executable(app main.c)
        """),
        "src/program/main.c": "#include <n.h>\nint main(void) { return N; }\n",
    }
    bundle = cli.build(write(project, files), *ARM)["path"]
    assert {"bin/app", "include/n.h", "share/notes.txt"} < archive.read_manifest(
        bundle
    ).files.keys()
    cli("run", bundle, "--", "app", status=7)


def test_platforms_and_option_values_multiply(cli, project):
    body = (
        "options: {size: {values: [S, L]}}\nbundle: {share/$(options.size)-$(arch): $(sources.m)/a}"
    )
    write(project, {"recipe.yaml": recipe("m", body), "src/a": ""})
    assert "-o size=S|L" in cli("build", ".", status=2).stderr
    platforms = ("--platform", "linux-aarch64", "--platform", "linux-x86_64")
    built = cli.json("build", ".", *platforms, "-o", "size=s", "-o", "size=L")["bundles"]
    assert [each["path"].rpartition("/m-1-linux-")[2] for each in built] == [
        f"{arch}-size_{size}.tar.zst" for arch in ("aarch64", "x86_64") for size in "SL"
    ]


def test_an_option_of_a_dependency_shows_in_the_name(cli, project):
    inner = recipe("inner", "options: {soc: {}}\nbundle: {$(options.soc): $(sources.inner)/a}")
    write(
        project,
        {
            "recipe.yaml": recipe("outer", "needs: inner.yaml\nbundle: {share: $(needs)}"),
            "src/a": "",
        },
    )
    built = cli.json(
        "build", *ARM, "-osoc=A", "-osoc=B", cwd=write(project, {"inner.yaml": inner})
    )["bundles"]
    assert [each["path"].rpartition("-")[2] for each in built] == ["soc_A.tar.zst", "soc_B.tar.zst"]


def test_all_builds_of_a_call_share_one_pool_of_jobs(cli, project):
    targets = "".join(
        f"add_custom_target(t{n} ALL sh -c"
        ' "date +%s.%N >> log; sleep 0.2; date +-%s.%N >> log" VERBATIM)\n'
        for n in range(4)
    )
    body = "options: {n: {}}\nbundle: {log: $(build)/log}"
    write(
        project,
        {"recipe.yaml": recipe("p", body), "src/CMakeLists.txt": cmake_lists(targets, "NONE")},
    )
    moments = []
    for number, each in enumerate(
        cli.json("build", ".", *ARM, "-on=1", "-on=2", "-on=3", "--jobs", "3")["bundles"]
    ):
        archive.unpack(project / each["path"], project / str(number))
        moments += map(float, (project / str(number) / "log").read_text().split())
    running = most = 0
    for moment in sorted(moments, key=abs):
        running += 1 if moment > 0 else -1
        most = max(most, running)
    assert len(moments) == 24 and 2 <= most <= 3


def test_jobs_fit_a_containers_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs.os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(jobs.os, "sysconf", lambda _: 1 << 20)
    assert (
        jobs.default_count(write(tmp_path / "a", {"cpu.max": "max 100000", "memory.max": "max"}))
        == 64
    )
    assert jobs.default_count(write(tmp_path / "b", {"cpu.max": "250000 100000"})) == 3
    assert (
        jobs.default_count(
            write(tmp_path / "c", {"cpu.max": "800000 100000", "memory.max": str(2 << 30)})
        )
        == 2
    )
    version_1 = {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}
    assert jobs.default_count(write(tmp_path / "d", version_1)) == 4


def test_after_fetch_everything_builds_and_runs_with_no_network(cli, project, tmp_path):
    """It has two kinds of download, a host tool, a pinned Python with a wheel, and qemu."""
    served = write(tmp_path / "served", {"late/late.h": f"#define LATE 5 /* {tmp_path} */\n"})
    with tarfile.open(served / "late.tar.gz", "w:gz") as made:
        made.add(served / "late", "late")
    with support.serving(served) as address:
        upstream = {
            "CMakeLists.txt": cmake_lists("""
                include(cmake/Download.cmake)
                find_package(Python3 REQUIRED)
                execute_process(COMMAND ${Python3_EXECUTABLE}
                  -c "import six; print('#define SIX', six.__version__[2:4])"
                  OUTPUT_FILE ${late_SOURCE_DIR}/six.h COMMAND_ERROR_IS_FATAL ANY)
                add_executable(app main.c)
                target_include_directories(app PRIVATE ${late_SOURCE_DIR})
                install(TARGETS app)
            """),
            "cmake/Download.cmake": f"""
                include(FetchContent)
                set(LATE_NAME "late.tar.gz")
                FetchContent_Declare(late URL {address}/${{LATE_NAME}}
                  URL_HASH SHA256={digests.of_file(served / "late.tar.gz")})
                FetchContent_MakeAvailable(late)
            """,
            "main.c": "#include <late.h>\n#include <six.h>\nint main() { return LATE + SIX; }\n",
        }
        with tarfile.open(served / "up.tar.gz", "w:gz") as made:
            made.add(write(tmp_path / "up", upstream), "up-1.0")
        sha256 = digests.of_file(served / "up.tar.gz")
        source = f"{{url: {address}/up.tar.gz, sha256: {sha256}, prefetch: cmake/Download.cmake}}"
        write(
            project,
            GRAPH
            | {
                "recipe.yaml": recipe(
                    "up", "packages: {pypi: six==1.16.0}\ntools: {g: generator}", source
                )
            },
        )
        cli("fetch", ".", *ARM)
    bundle = cli.build(".", *ARM, "--offline", prefix=support.without_network())["path"]
    cli("run", bundle, "--", "app", status=21, prefix=support.without_network())
