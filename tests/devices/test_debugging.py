"""A crash shows where it happened, gdb opens on a program, and sanitizer builds run."""

import re
import shutil
from pathlib import Path

import pytest

from buildctl.bundle import archive, debug
from buildctl.core import process
from buildctl.devices import bundles, connect
from buildctl.devices.debugging import gdb_install
from buildctl.inputs import conda
from tests import manual, support
from tests.builders.toolchain_support import prebuild, write_project
from tests.devices import rigs

PROJECT = rigs.HERE / "crashing"
NULL_POINTER = "own-name/codec.cpp:3"


@pytest.fixture(scope="module")
def crashing(tmp_path_factory):
    """Build the project for both Linux platforms, and return the bundles by platform."""
    project = shutil.copytree(PROJECT, tmp_path_factory.mktemp("crashing") / "project")
    cli = support.Cli(project, support.SHARED_STORE)
    platforms = ("linux-aarch64", "linux-x86_64")
    return {name: cli.build("--platform", name)["path"] for name in platforms}


@pytest.fixture(params=["local", "qemu", "ssh", "board"])
def linux(request):
    return request.getfixturevalue(request.param)


def frames(output):
    return [line.strip() for line in output.splitlines() if line.strip().startswith("#")]


def in_gdb(cli, rig, bundle, commands, *arguments):
    """Type commands into `run --gdb`, and return all that it prints."""
    with rig.start(cli, "run", bundle, "--gdb", *arguments) as started:
        stdout, stderr = started.communicate("\n".join([*commands, ""]), timeout=300)
    assert started.returncode == 0, stdout + stderr
    return stdout + stderr


def test_a_null_pointer_in_a_library_gives_function_file_and_line(cli, linux, crashing, project):
    done = linux(cli, "run", crashing[linux.platform], "--", "app", "library", status=139)
    inlined, function, caller, *_ = frames(done.stderr)
    assert inlined.startswith(f"#0 codec::first(int const volatile*) at {NULL_POINTER} (lib/libc")
    assert function.startswith("#1 codec::decode(int const*) at own-name/codec.cpp:5")
    assert caller.startswith("#2 main at own-name/app.cpp:42 (bin/app+0x")
    assert not any(project.iterdir())


@pytest.mark.parametrize("kind", ["local", "qemu"])
@pytest.mark.parametrize(
    ("how", "status", "frame"),
    [
        ("thread", 139, "in_thread at own-name/app.cpp:18"),
        ("heap", 134, "free_twice at own-name/app.cpp:25"),
        ("callback", 139, "call_null at own-name/app.cpp:30"),
        ("overflow", 139, "recurse at own-name/app.cpp:36"),
    ],
)
def test_other_kinds_of_crash_have_a_backtrace(cli, request, crashing, kind, how, status, frame):
    rig = request.getfixturevalue(kind)
    backtrace = frames(rig(cli, "run", crashing[rig.platform], "app", how, status=status).stderr)
    assert any(frame in line for line in backtrace), backtrace
    assert len(backtrace) < 15


def test_lines_come_only_from_the_bundles_own_debug_file(cli, crashing, project):
    original = crashing["linux-aarch64"]
    bundle = Path(shutil.copy(original, project))
    shutil.copy(debug.path_of(crashing["linux-x86_64"]), debug.path_of(bundle))
    error = cli("run", bundle, "app", "library", status=139).stderr
    assert "belongs to another build" in error and NULL_POINTER not in error
    assert frames(error)[0].startswith("#0 codec::decode(int const*) (lib/libcodec.so+0x")
    # The file also serves a bundle that was unpacked beside it.
    shutil.copy(debug.path_of(original), project)
    folder = project / "unpacked"
    archive.unpack(bundle, folder)
    assert NULL_POINTER in cli("run", folder, "app", "library", status=139).stderr


def test_the_guide_shows_what_happens(cli, project):
    shutil.copytree(PROJECT, project, dirs_exist_ok=True)
    assert "The program waits" in manual.follow(cli, "docs/debugging.md")
    command, *shown = manual.blocks("docs/debugging.md", "console")[0].splitlines()
    printed = manual.shell(cli, command.removeprefix("$ "), status=139)
    address = re.compile(r"\+0x\w+")
    assert address.sub("", "\n".join(shown)) in address.sub("", printed)


def test_a_failed_test_has_the_backtrace_in_its_reason(cli, crashing):
    (result,) = cli.json("test", crashing["linux-aarch64"], status=1)["results"]
    assert NULL_POINTER in result["reason"]


def test_a_static_program_has_a_backtrace_under_qemu(cli, crashing, project):
    done = cli("run", crashing["linux-aarch64"], "static-app", status=139)
    assert "load (" in frames(done.stderr)[0] and "at own-name/static.c:1" in done.stderr
    assert not any(project.iterdir())


def test_a_core_dump_serves_where_the_handler_is_not_loaded(context, crashing, project):
    bundle = bundles.unpacked(context, crashing["linux-aarch64"])
    with connect.connect(context, bundle, "qemu") as device:
        device.emulator_options = ["-seed", "0"]
        result = device.run(["app", "thread"], folder=project)
    assert result.status == 139 and NULL_POINTER in result.backtrace[0]
    assert any("in_thread" in frame for frame in result.backtrace)
    assert not any(project.iterdir())


def test_the_program_does_not_see_the_crash_handler(cli, linux, crashing):
    variables = linux(cli, "run", crashing[linux.platform], "app", "environment").stdout
    assert "PATH=" in variables
    assert "LD_PRELOAD" not in variables and "BUILDCTL_CRASH" not in variables


def test_a_stripped_function_is_not_given_the_name_of_its_neighbour(cli, tmp_path):
    source = """
        int exported(void) { return 1; }
        static int hidden(volatile int* value) { return *value; }
        int main(void) { return hidden(0); }
    """
    support.write(tmp_path, {"main.c": source, "tree/bin/.keep": ""})
    gcc = rigs.compiler("linux-aarch64", "gcc")
    process.run([gcc, "-s", "-rdynamic", "main.c", "-o", "tree/bin/main"], cwd=tmp_path)
    bundle = support.make_bundle(tmp_path / "tree", tmp_path)
    backtrace = frames(cli("run", bundle, "main", status=139).stderr)
    assert backtrace[0].startswith("#0 ?? (bin/main+0x") and backtrace[1].startswith("#1 main ")


LOGCAT = """
    #!/bin/sh
    echo '*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***'
    echo "pid: $(cat /data/local/tmp/buildctl/sessions/*/job-0/pid), tid: 7, name: probe"
    echo 'backtrace:'
    echo "      #00 pc {address}  $(echo /data/local/tmp/buildctl/bundles/*)/lib/libf.so"
    echo '      #01 pc 000000000008c5a8  /system/lib64/libc.so (__libc_init+104) (BuildId: 12ab)'
    echo '*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***'
    echo 'pid: 0, tid: 0, name: another'
    echo 'backtrace:'
    echo '      #00 pc 0000000000001000  /system/bin/another (main+4)'
"""


def test_androids_own_crash_log_is_symbolized(cli, phone, bundle_for, tmp_path):
    support.write(tmp_path, {"f.c": "int faulty(int* value) { return *value; }"})
    gcc = rigs.compiler("linux-aarch64", "gcc")
    process.run([gcc, "-g", "-shared", "f.c", "-o", "libf.so"], cwd=tmp_path)
    listing = process.run([rigs.compiler("linux-aarch64", "nm"), "-D", tmp_path / "libf.so"]).stdout
    (address,) = [line.split()[0] for line in listing.splitlines() if line.endswith(" faulty")]
    support.write(phone.disk.parents[2], {"bin/logcat": LOGCAT.format(address=address)})
    bundle = bundle_for(phone.platform, {"lib/libf.so": (tmp_path / "libf.so").read_bytes()})
    ours, system = frames(phone(cli, "run", bundle, "probe", "crash", status=139).stderr)
    assert ours.startswith("#0 faulty at ") and "f.c:1 (lib/libf.so+0x" in ours
    assert system == "#1 __libc_init (libc.so+0x8c5a8)"


@pytest.mark.parametrize("kind", ["local", "qemu"])
def test_a_breakpoint_shows_the_projects_source(cli, request, crashing, project, kind):
    rig = request.getfixturevalue(kind)
    shutil.copytree(PROJECT, project, dirs_exist_ok=True)
    commands = ["break codec::decode", "break main", "continue", "print words[2]", "continue"]
    output = in_gdb(cli, rig, crashing[rig.platform], commands, "app", "library", "a $b")
    assert '"a $b"' in output
    assert "{ return first(values) + 1; }" in output


def test_gdb_reaches_a_board_through_its_gdbserver(cli, board, crashing, project):
    bundle = crashing[board.platform]
    assert "has no `gdbserver`" in board(cli, "run", bundle, "--gdb", "app", "x", status=3).stderr
    # The board has no network, so both debuggers are installed from outside it.
    context = support.shared_context()
    gdb_install.multiarch(context)
    prefix = conda.environment(context, gdb_install.NATIVE_SPECS, "gdb")
    disk = board.disk.parents[2]
    (disk / "lib").mkdir()
    for name in ("bin/gdbserver", "lib/libiconv.so.2", "lib/libstdc++.so.6"):
        shutil.copy(prefix / name, disk / name)
    sources = shutil.copytree(PROJECT / "src", project / "my sources")
    commands = [
        *("break main", "continue", "print words[2]", "print *(char**)environ@40"),
        *("break codec.cpp:3", "continue"),
    ]
    options = ["--source", f"app={sources}", "--env", "GREETING=a b"]
    output = in_gdb(cli, board, bundle, commands, *options, "app", "library", "a $b")
    assert '"a $b"' in output and '"GREETING=a b"' in output
    assert "return *values;  // the null pointer" in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gdb", "--source", "ap=."], "did you mean `app`"),
        (["--gdb", "--source", "app=none"], "is not a folder"),
        (["--source", "app=."], "add --gdb"),
        (["--gdb", "--timeout", "1"], "does not apply"),
    ],
)
def test_wrong_options_for_gdb_are_explained(cli, crashing, options, message):
    assert message in cli("run", crashing["linux-x86_64"], *options, "app", "x", status=2).stderr


def build_app(cli, arch, source, flags):
    settings = f"cmake: {{build-type: RelWithDebInfo, flags: [{flags}]}}"
    files = {
        "recipe.yaml": support.recipe("app", settings),
        "src/CMakeLists.txt": support.cmake_lists("add_executable(app a.c)\ninstall(TARGETS app)"),
        "src/a.c": source,
    }
    support.write(cli.cwd, files)
    return cli.build(".", "--arch", arch)["path"]


OVERFLOW = """
    #include <stdlib.h>
    int main(int count, char** words) {
      volatile int* values = calloc(4, sizeof *values);
      int result = values[count + 2];
      free((void*)values);
      return result;
    }
"""


@pytest.mark.parametrize(
    ("arch", "sanitizer"),
    [
        ("aarch64", "address"),
        ("x86_64", "address"),
        ("aarch64", "undefined"),
        ("aarch64", "leak"),
    ],
)
def test_a_sanitizer_build_runs_with_no_settings(cli, arch, sanitizer):
    bundle = build_app(cli, arch, OVERFLOW, f"-fsanitize={sanitizer}")
    cli("run", bundle, "app")
    if sanitizer == "address":
        report = cli("run", bundle, "app", "overflow", status=1).stderr
        assert "heap-buffer-overflow" in report and "a.c:4" in report


RACE = """
    #include <pthread.h>
    int counter;
    void* count(void* unused) { counter++; return 0; }
    int main(int words, char** unused) {
      pthread_t thread;
      pthread_create(&thread, 0, count, 0);
      if (words > 1) count(0);
      return pthread_join(thread, 0);
    }
"""


def test_a_prebuilt_program_that_thread_sanitizer_cannot_watch_is_explained(cli, project):
    prebuild(project / "src/app", "int main(void) {}", "-fsanitize=thread")
    write_project(project, "", {}, recipe="bundle: {bin/app: $(sources.project)/app}")
    bundle = cli.build("--arch", "aarch64")["path"]
    assert "link it with -no-pie" in cli("run", bundle, "app", status=3).stderr


def test_thread_sanitizer_finds_a_race_under_qemu(cli):
    bundle = build_app(cli, "aarch64", RACE, "-fsanitize=thread")
    cli("run", bundle, "app")
    report = cli("run", bundle, "app", "race", status=66).stderr
    assert "data race" in report and "a.c:3" in report
