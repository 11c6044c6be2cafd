"""Builds small native files with real compilers, and fetches real ones by pin."""

import struct
import subprocess
import zipfile
from functools import cache

from buildctl.audit.check import check_tree
from buildctl.core import digests, files
from buildctl.inputs import conda, pypi, sysroots
from buildctl.recipe import catalog
from buildctl.recipe.model import Recipe
from buildctl.recipe.step import PypiFile
from tests import support

LINUX = catalog.load_platform("linux-aarch64", support.ROOT)
ANDROID = catalog.load_platform("android-aarch64", support.ROOT)
MAIN = "int main(void) { return 0; }"
FUNCTION = "int f(void) { return 1; }"
NEW_CXX = "#include <filesystem>\nint main() { return std::filesystem::current_path().empty(); }"
toolchain = cache(support.toolchain)


def tool(name):
    return toolchain() / "bin" / f"aarch64-conda-linux-gnu-{name}"


def compile_with(command, out, source, flags, language="c"):
    out.parent.mkdir(parents=True, exist_ok=True)
    arguments = [*command, "-x", language, "-", "-x", "none", "-o", out, *flags]
    subprocess.run(list(map(str, arguments)), input=source, text=True, check=True)
    return out


def program(out, *flags, source=MAIN):
    return compile_with(
        [tool("gcc"), "-Wl,--no-as-needed,--allow-shlib-undefined"], out, source, flags
    )


def cxx_program(out, *flags, source=NEW_CXX):
    return compile_with([tool("g++")], out, source, flags, "c++")


def library(out, *flags, source=FUNCTION):
    return program(out, "-shared", "-fPIC", f"-Wl,-soname,{out.name}", *flags, source=source)


def module(out, *flags, source=FUNCTION):
    """Build a library with no SONAME, which is for dlopen alone."""
    return program(out, "-shared", "-fPIC", *flags, source=source)


def host(out, opened, *flags, source=""):
    """Build a program that opens the library of that name, or with no name its argument."""
    name = f'"{opened}"' if opened else "argv[1]"
    main = f"int main(int argc, char **argv) {{ return !dlopen({name}, RTLD_NOW); }}"
    return program(out, "-ldl", *flags, source=f"#include <dlfcn.h>\n{source}\n{main}")


def static_tls(size):
    """Return the source of a library with that many bytes of initial-exec TLS."""
    variable = f'__thread char pool[{size}] __attribute__((tls_model("initial-exec")));'
    return variable + "int use(void) { return ++pool[1]; }"


def runpath(entries):
    return f"-Wl,--enable-new-dtags,-rpath,{entries}"


def rpath(entries):
    return f"-Wl,--disable-new-dtags,-rpath,{entries}"


def versioned_library(out, version, symbol="f"):
    """Build a library that gives its one function a symbol version."""
    script = out.parent / "version.map"
    support.write(out.parent, {script.name: f"{version} {{ global: {symbol}; }};"})
    return library(
        out,
        "-nostdlib",
        f"-Wl,--version-script,{script}",
        source=f"int {symbol}(void) {{ return 0; }}",
    )


def needing_version(out, name, version, symbol, scratch):
    """Build a library as on a newer system, whose library `name` has that version."""
    newer = versioned_library(scratch / name, version, symbol)
    return library(
        out, "-nostdlib", newer, source=f"int {symbol}(void); int g(void) {{ return {symbol}(); }}"
    )


def clang(out, target, *flags, source=FUNCTION):
    support.require_programs("clang-19", "ld.lld-19")
    return compile_with(["clang-19", f"--target={target}", "-w", "-fPIC"], out, source, flags)


def android(out, *flags, api=26, page_size=16384, machine="aarch64", source=FUNCTION, shared=True):
    note = (
        '__asm__(".section .note.android.ident,\\"a\\",%note; .balign 4; .long 8, 4, 1;"'
        f'".asciz \\"Android\\"; .long {api}; .text");'
    )
    kind = ["-shared", f"-Wl,-soname,{out.name}"] if shared else ["-Wl,-e,f"]
    link = ["-fuse-ld=lld", "-nostdlib", f"-Wl,-z,max-page-size={page_size}", *kind]
    return clang(out, f"{machine}-linux-android26", *link, *flags, source=note + source)


def skel(out, version, release="2.37.0"):
    source = f'const char version[] = "AISW_VERSION: {release}";'
    compiled = clang(out.with_suffix(".o"), "hexagon", "-c", f"-mv{version}", source=source)
    subprocess.run(["ld.lld-19", "-shared", compiled, "-o", out], check=True)
    compiled.unlink()
    return out


def archive(out, *members, flags="rcs"):
    out.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([tool("ar"), flags, out, *members], check=True)
    return out


def zipped(out, members, *, align=0):
    """Zip {name: file or text}. With `align`, each is stored as it is, at a multiple of that."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(out, "w") as package:
        for name, content in members.items():
            info = zipfile.ZipInfo(name)
            info.compress_type = zipfile.ZIP_STORED if align else zipfile.ZIP_DEFLATED
            if align:
                padding = -(package.fp.tell() + 34 + len(name)) % align
                info.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            package.writestr(info, content if isinstance(content, str) else content.read_bytes())
    return out


@cache
def system_libraries():
    return sysroots.library_folders(support.shared_context(), LINUX)


def audited(tree, platform=LINUX, build_paths=(), **recipe):
    recipe = Recipe(schema=1, name="sample", version="1", **recipe) if recipe else None
    return check_tree(
        tree, platform, recipe, build_paths=build_paths, system_libraries=system_libraries()
    )


def brief(findings):
    return [(finding.severity, finding.code, finding.file) for finding in findings]


@cache
def emulator():
    prefix = conda.environment(support.shared_context(), conda.emulator_specs("aarch64"), "qemu")
    return [
        prefix / "bin" / "qemu-execve-aarch64",
        "-L",
        prefix / "aarch64-conda-linux-gnu" / "sysroot",
    ]


def starts(path, *flags):
    """Tell whether glibc's own loader can start the program."""
    return subprocess.run([*emulator(), *flags, path], capture_output=True, env={}).returncode == 0


def from_pypi(file, sha256, folder):
    project = file.partition("-")[0].replace("_", "-")
    (folder / file).symlink_to(
        pypi.fetch(support.shared_context(), PypiFile(project, file, sha256))
    )
    return folder / file


def from_npm(package, sha256, folder):
    kept = support.SHARED_STORE / "npm" / f"{sha256}.tgz"
    if not kept.exists():
        support.require_programs("npm")
        command = ["npm", "pack", "--silent", "--ignore-scripts", package]
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        packed = folder / done.stdout.strip()
        assert digests.of_file(packed) == sha256
        files.write(kept, packed.read_bytes())
    return kept
