"""Asks glibc's own loader, under qemu, what the audit only works out.

    python -m tests.audit.real_loader BUNDLE...

starts every program and opens every shared library of each linux-aarch64 bundle, with all symbols
bound and on the platform's oldest CPU, and compares the outcome with the audit's verdict. Tests
call `compare` for a bundle, or `failures` for a folder.
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from buildctl.audit import check, symbols
from buildctl.audit.findings import Finding
from buildctl.bundle import archive
from buildctl.core import archives, digests
from buildctl.core.units import version_key
from buildctl.inputs import conda
from buildctl.workflows.audit import audit
from tests import support
from tests.audit import samples

WILL_NOT_LOAD = {
    "interpreter",
    "missing-library",
    "static-tls",
    "symbol-version",
    "undefined-symbol",
    "unreachable-library",
}
"""With these findings, be they errors or warnings, the audit says that a file will not load."""

# Preloaded into a program, this runs in the place of main, after the loader and the constructors.
PROBE = r"""
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <link.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    /* Linking with libdl would lend its symbols to the program under test. */
    #pragma weak dlopen
    #pragma weak dlerror

    static int report(struct dl_phdr_info *file, size_t size, void *unused) {
        dprintf(1, "\nloaded: %s\n", file->dlpi_name);
        return 0;
    }

    int __libc_start_main(void *main, int argc, char **argv, void (*init)(int, char **, char **)) {
        const char *library = getenv("OPEN_LIBRARY");
        if (init) init(argc, argv, environ);
        if (library && !dlopen) _exit(1);
        if (library && !dlopen(library, RTLD_NOW)) {
            dprintf(2, "%s\n", dlerror());
            _exit(1);
        }
        dl_iterate_phdr(report, NULL);
        _exit(0);
    }
"""


@dataclass
class Verdicts:
    """What the real loader and the audit say of one bundle."""

    files: int
    failures: dict[str, str]
    findings: list[Finding]

    @property
    def agree(self):
        return bool(self.failures) == bool(self.findings)


def compare(bundle):
    """Load a bundle's files for real, and audit it."""
    step = archive.read_manifest(bundle).build
    assert step.platform.family == "linux-aarch64", "there is a qemu for linux-aarch64 only"
    findings = audit(bundle, context=support.shared_context()).findings
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "bundle"
        archives.unpack_top(bundle, folder)
        failed = failures(folder, step.platform.cpu, step.recipe)
        device = step.recipe.device
        return Verdicts(
            files=len(check.payload(folder, step.recipe).loadable("aarch64")),
            failures={name: text for name, text in failed.items() if not _excused(text, device)},
            findings=[finding for finding in findings if finding.code in WILL_NOT_LOAD],
        )


def _excused(complaint, device):
    """Tell whether the loader only misses what the recipe says that the real device has."""
    symbol = re.search(r"undefined symbol: (\w+)", complaint)
    if symbol:
        return any(fnmatchcase(symbol[1], pattern) for pattern in device.symbols)
    return any(f"{library}: cannot open" in complaint for library in device.libraries)


def failures(folder, cpu=samples.LINUX.cpu, recipe=None):
    """Return the loader's complaint for each file of a folder that does not load.

    A library must load in a program that holds its name, if there is one. Otherwise it may load in
    a bare program, in any of the folder's, or along with another file. Modules for Python are left
    out, since they need an interpreter.
    """
    tree = check.payload(folder, recipe)
    environment = {}
    if recipe:
        for name, value in recipe.device.environment.items():
            environment[name] = value.replace("$(bundle)", str(tree.root))
    files = tree.loadable("aarch64").values()
    complaints = {}
    loaded = set()
    started = {}
    for program in [file for file in files if file.kind == "program"]:
        if program.interpreter:
            complaint, libraries = load(program.path, cpu=cpu, environment=environment)
        else:
            complaint, libraries = _start_static(program.path, cpu), set()
        if complaint:
            complaints[program.path] = complaint
        elif program.interpreter:
            started[program.path] = libraries
            loaded |= libraries

    in_doubt = {}
    for library in [file for file in files if file.kind == "library"]:
        if any(name.startswith("PyInit_") for name in symbols.defined(library)):
            continue
        hosts = [program for program, own in started.items() if library.path not in own]
        naming = [host for host in hosts if _opens_by_name(host, library.path)]
        if library.path in loaded and not naming:
            continue
        for host in naming or [_bare_program(), *hosts]:
            complaint, libraries = load(host, library.path, cpu=cpu, environment=environment)
            loaded |= libraries
            if not complaint:
                in_doubt.pop(library.path, None)
                break
            in_doubt.setdefault(library.path, complaint)
        if complaint and naming:
            complaints[library.path] = complaint
    complaints |= {path: text for path, text in in_doubt.items() if path not in loaded}
    return {str(path.relative_to(tree.root)): text for path, text in complaints.items()}


def load(program, library=None, *, cpu=samples.LINUX.cpu, environment=None):
    """Start a program up to its main, and open a library in it.

    Return the complaint, which is empty if all went well, and the files that were loaded.
    """
    variables = dict(environment or {}, LD_BIND_NOW="1")
    variables["LD_PRELOAD"] = f"{variables.get('LD_PRELOAD', '')} {_probe()}".strip()
    if library:
        variables["OPEN_LIBRARY"] = library
    done = run(program, cpu=cpu, environment=variables)
    names = re.findall(r"^loaded: (.+)", done.stdout, re.MULTILINE)
    if done.returncode or not names:
        return done.stderr.strip() or f"exit status {done.returncode}", set()
    return "", {Path(name).resolve() for name in names}


def run(program, *arguments, cpu=samples.LINUX.cpu, environment=None):
    """Run a program on a system that has the platform's oldest libraries."""
    command = [_emulator_prefix() / "bin/qemu-execve-aarch64", "-cpu", cpu, "-L", _system_root()]
    for name, value in (environment or {}).items():
        command += ["-E", f"{name}={value}"]
    with tempfile.TemporaryDirectory() as empty:
        return subprocess.run(
            [*command, program, *arguments],
            cwd=empty,
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
        )


def _start_static(program, cpu):
    """Nothing can be preloaded into a static program, so it has only to survive `--help`."""
    status = run(program, "--help", cpu=cpu).returncode
    return f"killed by signal {-status}" if status < 0 else ""


def _opens_by_name(program, library):
    content = program.read_bytes()
    return b"dlopen\0" in content and library.name.encode() + b"\0" in content


@cache
def _emulator_prefix():
    return conda.environment(support.shared_context(), conda.emulator_specs("aarch64"), "qemu")


@cache
def _system_root():
    glibc = _emulator_prefix() / "aarch64-conda-linux-gnu/sysroot/lib64"
    runtime = samples.system_libraries()[-1]
    libraries = [*sorted(glibc.resolve().glob("*.so*")), runtime / "libgcc_s.so.1"]

    def make(root):
        # Without a cache of its own, qemu would show the loader this machine's.
        support.write(root, {"etc/ld.so.cache": b""})
        samples.library(root / "probe.so", source=PROBE)
        samples.program(root / "bare", "-ldl")
        (root / "lib64").mkdir()
        (root / "lib").symlink_to("lib64")
        for library in libraries:
            (root / "lib64" / library.name).symlink_to(library)
        _write_old_libstdcxx(runtime / "libstdc++.so.6", root / "lib64/libstdc++.so.6")

    key = digests.of_data([PROBE, libraries, samples.LINUX.ceilings])[:16]
    return support.shared_context().store.ensure("qemu-root", key, make)


def _write_old_libstdcxx(new, old):
    """Stand in for the device's libstdc++ with a copy in which later versions are misspelt."""
    subprocess.run([samples.tool("strip"), "-o", old, new], check=True)

    def misspell_if_late(match):
        prefix, number = match[1].decode(), match[2].decode()
        is_late = version_key(number) > version_key(samples.LINUX.ceilings[prefix])
        return match[0].lower() if is_late else match[0]

    old.write_bytes(re.sub(rb"(GLIBCXX|CXXABI)_([\d.]+)\0", misspell_if_late, old.read_bytes()))


def _probe():
    return _system_root() / "probe.so"


def _bare_program():
    return _system_root() / "bare"


def main(bundles):
    status = 0
    for bundle in map(Path, bundles):
        verdicts = compare(bundle)
        outcome = "agree" if verdicts.agree else "DISAGREE"
        print(f"{bundle.name}: {verdicts.files} files; the loader and the audit {outcome}")
        for name, complaint in verdicts.failures.items():
            print(f"  loader: {name}: {complaint}")
        for finding in verdicts.findings:
            print(f"  audit: {finding.file} {finding.cause}")
        if not verdicts.agree:
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
