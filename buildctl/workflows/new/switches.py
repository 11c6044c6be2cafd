"""This module tells from an option's name how a recipe should set it."""

import re

_UNWANTED = re.compile(
    r"(?i)(^|_)((unit_?)?tests?|testing|examples?|samples?|benchmarks?|docs?|documentation"
    # Bindings need Python's headers, which only the build of a wheel has.
    r"|(build|enable|with|disable|without)_python(_module|_interface)?|python_bindings?"
    # The pinned compilers warn of things that the project's authors have never been warned of.
    r"|werror|warnings?_as_errors?|fatal_warnings)$"
)
_NEGATION = re.compile(r"(?i)(^|_)(no|disable|skip|without)_")
_LEAVES_OUT_TESTS = re.compile(r"(?i)(disable|skip|do not build|don't build) (\S+ )?tests\.?")
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.+-]*", re.ASCII)


def is_on(value: str) -> bool:
    """Tell whether CMake takes a value as true."""
    return value.upper() in ("ON", "TRUE", "YES", "Y", "1")


def is_projects_own(option: str) -> bool:
    """Tell whether a recipe can set an option, and it is not one of CMake's."""
    is_cmakes = option.startswith(("CMAKE_", "CPACK_", "FETCHCONTENT_"))
    return bool(_PLAIN_NAME.fullmatch(option)) and not is_cmakes


def against_extras(option: str, value: str, description: str = "") -> str:
    """Return the value that switches off tests, examples, docs or -Werror, if one is needed."""
    if not is_projects_own(option):
        return ""
    if _LEAVES_OUT_TESTS.fullmatch(description):
        wanted = "ON"
    elif _UNWANTED.search(option):
        wanted = "ON" if _NEGATION.search(option) else "OFF"
    else:
        return ""
    if value.startswith("${") or is_on(value) != is_on(wanted):
        return wanted
    return ""
