"""This module lists the flags that are known to make a compiler read and write no further file.

A `*` at the end stands for any rest. Plain lists are quicker to start with than one large pattern.
"""

import re
from functools import cache

_FOR_COMPILER = """
    -c -MD -MMD -MP -w -v -ansi -pedantic* --pedantic* -pipe -pthread -nostdinc* -nostdlib* -D* -U*
    -O* -std=* --std=* -stdlib=* --param=* --target=* --gcc-toolchain=* -no-canonical-prefixes
    -static* -rdynamic -s -Qunused-arguments -emit-pch --no-default-config -integrated-as
    -no-integrated-as -pie -no-pie -shared -trigraphs -xc -xc++ -xassembler-with-cpp
"""
_AFTER_F = """
    no-* PIC pic PIE pie addrsig align-* aligned-* ansi-escape-codes approx-func associative-math
    asynchronous-unwind-tables bracket-depth=* builtin cf-protection* char8_t check-new
    color-diagnostics common complex-* concepts* constexpr-* coroutines cx-* cxx-exceptions
    data-sections debug-prefix-map=* declspec delete-null-pointer-checks denormal-fp-math=*
    devirtualize* diagnostics-color* diagnostics-show* dollars-in-identifiers emulated-tls
    error-limit=* exceptions excess-precision=* exec-charset=UTF-8 expensive-optimizations
    ext-numeric-literals fast-math fat-lto-objects file-prefix-map=* finite-* float-store
    fp-contract=* fp-exception-behavior=* fp-model=* freestanding function-sections gcse*
    gnu89-inline gnu-keywords gnu-unique graphite* hosted inline* input-charset=UTF-8 integrated-as
    ipa-* lax-vector-conversions* lifetime-dse* loop-* lto lto=* macro-backtrace-limit=*
    macro-prefix-map=* math-errno max-errors=* merge-* message-length=* ms-extensions
    new-alignment=* non-call-exceptions omit-frame-pointer openmp openmp-simd operator-names
    optimize-sibling-calls pack-struct* pch-instantiate-templates peel-loops permissive plt
    predictive-commoning prefetch-loop-arrays random-seed=* reciprocal-math rename-registers
    rounding-math rtti sanitize=* sanitize-address-use-after-* sanitize-recover=* sanitize-trap=*
    schedule-insns schedule-insns2 semantic-interposition short-* signaling-nans signed-*
    single-precision-constant sized-deallocation slp-vectorize split-loops stack-check
    stack-clash-protection stack-protector* standalone-debug strict-* template-* threadsafe-statics
    tls-model=* trapping-math trapv tree-* trivial-auto-var-init=* unroll-*
    unsafe-math-optimizations unsigned-* unswitch-loops unwind-tables use-cxa-atexit var-tracking*
    vect-* vectorize visibility* wrapv* zero-call-used-regs=*
"""
# These families are harmless but for a few members. GNU as lists a further source that it is given.
_FAMILIES = r"""(?xs)
    -W(?![apl],).* | -Wp,-[DU][^,]* | -Wa,(--noexecstack|--no-warn|-m[^,]*|/[^,]*\.s)
    | -g(?!split-dwarf|modules|en).* | -m(?!llvm|odule)(?!.*native).* | -l[\w.+-]+
"""
_FOR_LLVM = r"--?(enable|disable|inline|unroll|align)-[a-z-]+(=\d+)?"
_FOR_LINKER = """
    -v -O1 -O2 -Bdynamic -Bstatic -Bsymbolic -Bsymbolic-functions --push-state --pop-state
    --as-needed --no-as-needed --fatal-warnings --gc-sections --no-undefined --no-undefined-version
    --enable-new-dtags --build-id* --hash-style=*
"""


@cache
def is_harmless(flag: str) -> bool:
    """Tell whether a flag of the compiler's is one of these."""
    if flag.startswith("-f"):
        return _is_listed(flag.removeprefix("-f"), _AFTER_F)
    return _is_listed(flag, _FOR_COMPILER) or re.fullmatch(_FAMILIES, flag) is not None


def is_harmless_for_llvm(flag: str) -> bool:
    """Tell the same of what follows -mllvm."""
    return re.fullmatch(_FOR_LLVM, flag) is not None


def is_harmless_for_linker(flag: str) -> bool:
    """Tell the same of a flag of the linker's."""
    return _is_listed(flag, _FOR_LINKER)


def _is_listed(flag: str, listed: str) -> bool:
    for entry in listed.split():
        if flag == entry or (entry.endswith("*") and flag.startswith(entry[:-1])):
            return True
    return False
