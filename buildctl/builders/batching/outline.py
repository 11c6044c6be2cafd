"""What a C or C++ file includes, defines and mentions: enough to tell which files can share a compiler run.

It is read without a preprocessor, which would cost much of what batching saves. So it takes both sides of every #if.
"""

import re

import msgspec

_NOISE = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")|'(?:\\.|[^'\\\n])'""", re.S)
_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(\w+)[ \t]*([^\n]*)")
_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"')
_NAME = re.compile(r"[A-Za-z_]\w*")
_INCLUDED = re.compile(r'"[^"]+"|<[^>]+>')
_HARMLESS_PRAGMA = re.compile(
    r"once|omp|unroll|message|comment|(?:GCC|clang) (?:unroll|ivdep|loop|diagnostic)|warning"
)
_SYSTEM_SWITCH = re.compile(r"NDEBUG|_\w+_(?:SOURCE|BITS)|_GLIBCXX\w+|_LIBCPP\w+|__STDC_WANT\w+")
_OPEN_SCOPE = re.compile(r"(?:\bnamespace\b[\w\s:]*|\bextern\s*)$")
_PRIVATE = re.compile(r"\b(?:static|typedef|constexpr)\b|\bextern\b[^(]*;|^\s*const\b[^(]*=")
_TYPE = re.compile(
    r"\b(?:struct|class|union|enum)\b[\w\s]*?(\w*)(?:\s+final)?\s*(<.*>\s*)?(?::(?!:)[^(=]*)?\{",
    re.S,
)
_DECLARED = re.compile(
    r"(?<![\w:])(?![A-Z_\d]+\s*[({]|__|(?:alignas|const|operator|static)\b)([A-Za-z_]\w*)\s*(?=[(\[{=,;])"
)
_PARAMETERS = re.compile(r"template\s*<[^<>]*(?:<[^<>]*>[^<>]*)*>")
_POINTER = re.compile(r"\w+\s*\(\s*\*[^()]*?(\w+)\s*\)")
_INNER = re.compile(r"\([^()]*\)|<[^<>;]*>")


class Outline(msgspec.Struct, frozen=True, array_like=True):
    includes: list[str]
    """With their quotes or brackets."""
    leading: list[str]
    """The includes that are under no #if and come before any code."""
    macros: frozenset[str]
    private: frozenset[str]
    """Names that another file may declare otherwise: statics, types, variables, and all in an unnamed namespace."""
    words: frozenset[str]
    namespaces: frozenset[str]
    """Those of its `using namespace` lines that last beyond a function."""
    size: int
    is_guarded: bool
    prepares_headers: bool
    """It sets a macro and then includes something."""
    changes_compiler: bool
    """It has a pragma that lasts, or a macro that the system's headers obey."""


def of(content: bytes) -> Outline:
    text = "\n" + content.removeprefix(b"\xef\xbb\xbf").decode("latin-1").replace(
        "\r\n", "\n"
    ).replace("\\\n", "")
    parts = _DIRECTIVE.split(_NOISE.sub(r"\1", text))
    pieces, directives = (
        parts[::3],
        list(zip(parts[1::3], map(str.strip, parts[2::3]), strict=True)),
    )
    has_guard = (
        len(directives) > 2
        and directives[0][0] == "ifndef"
        and directives[1] == ("define", directives[0][1])
    )
    includes, leading, macros = [], [], set[str]()
    first: dict[str, str] = {}
    depth, is_past_top, prepares, changes = 0, False, False, False
    for number, ((kind, rest), before) in enumerate(zip(directives, pieces, strict=False)):
        is_past_top = is_past_top or bool(before.strip())
        if has_guard and number < 2:
            continue
        depth += kind.startswith("if") - (kind == "endif")
        if kind.startswith("include"):
            found = _INCLUDED.match(rest)
            includes += [found[0]] if found else []
            leading += [found[0]] if found and not (depth or is_past_top or macros) else []
            prepares = prepares or bool(macros) or not found
        elif kind in ("define", "undef"):
            for name in _NAME.findall(rest)[:1]:
                # A macro that the file both defines and undefines is none of anyone else's business.
                if first.setdefault(name, kind) == "define" and kind == "undef":
                    macros.discard(name)
                else:
                    macros.add(name)
        elif kind == "pragma":
            changes = changes or not _HARMLESS_PRAGMA.match(rest)
    code = _STRING.sub("", "".join(pieces))
    statements = _top_level(code)
    return Outline(
        includes,
        leading,
        frozenset(macros),
        frozenset(name for statement in statements for name in _declared(statement)),
        frozenset(
            _NAME.findall(
                " ".join([code, *(rest for kind, rest in directives if kind != "include")])
            )
        ),
        frozenset(re.findall(r"\busing\s+namespace\s+([\w:]+)", "".join(statements))),
        len(code),
        has_guard or ("pragma", "once") in directives,
        prepares,
        changes or any(map(_SYSTEM_SWITCH.fullmatch, macros)),
    )


def _top_level(code: str) -> list[str]:
    """The statements outside functions and types. Those in a namespace without a name are marked static."""
    statements: list[str] = []
    scopes: list[str] = []
    depth = 0
    parts = re.split(r"([{}])", code)
    for text, brace in zip(parts[::2], [*parts[1::2], ""], strict=True):
        if depth:
            depth += 1 if brace == "{" else -1
            continue
        *whole, last = text.split(";")
        mark = "static " if "namespace" in scopes else ""
        statements += [f"{mark}{statement};" for statement in whole]
        if brace == "}":
            del scopes[-1:]
        elif scope := _OPEN_SCOPE.search(last):
            scopes.append(scope[0].strip())
        else:
            statements.append(f"{mark}{last}{{")
            depth = 1
    return statements


def _declared(statement: str) -> list[str]:
    if "(" not in statement and (found := _TYPE.search(_PARAMETERS.sub("", statement))):
        # A specialization declares no new name.
        return [found[1]] if found[1] and not found[2] else []
    if not _PRIVATE.search(statement):
        return []
    statement, count = _POINTER.sub(r" \1", statement), 1
    while count:
        statement, count = _INNER.subn(
            lambda inner: "\0" if inner[0][0] == "(" else "? ", statement
        )
    # What follows an `=` is a value, up to the next declarator.
    return _DECLARED.findall(re.sub(r"=[^,;{]*", "=", statement).replace("\0", "("))
