"""This module tells what a C or C++ file includes, defines and mentions.

It uses no preprocessor, which would cost much of what batching saves. So it takes both sides of
every #if.
"""

import re

from msgspec import Struct

_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")|'(?:\\.|[^'\\\n])'""", re.DOTALL
)
_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(\w+)[ \t]*([^\n]*)")
_STRING = re.compile(r'"(?:\\.|[^"\\\n])*"')
_NAME = re.compile(r"[A-Za-z_]\w*")
_INCLUDED = re.compile(r'"[^"]+"|<[^>]+>')
_HARMLESS_PRAGMA = re.compile(
    r"once|omp|unroll|message|comment|(?:GCC|clang) (?:unroll|ivdep|loop|diagnostic)|warning"
)
_SYSTEM_SWITCH = re.compile(r"NDEBUG|_\w+_(?:SOURCE|BITS)|_GLIBCXX\w+|_LIBCPP\w+|__STDC_WANT\w+")
_LINKAGE_BLOCK = re.compile(r"\bextern\s*$")
_PRIVATE = re.compile(r"\b(?:static|typedef|constexpr)\b|\bextern\b[^(]*;|^\s*const\b[^(]*=")
_TYPE = re.compile(r"\b(?:struct|union|enum)\b[\w\s]*?(\w*)\s*\{")
_DECLARED = re.compile(r"\b(?!__attribute|(?:_Alignas|alignas)\b)([A-Za-z_]\w*)\s*(?=[(\[{=,;])")
_FUNCTION_POINTER = re.compile(r"\w+\s*\(\s*\*[^()]*?(\w+)\s*\)")
_PARENTHESES = re.compile(r"\([^()]*\)")
_ARRAY_SIZE = re.compile(r"\[[^\[\]]*\]")
_ATTRIBUTE = re.compile(r"\b(?:__attribute__|_Alignas|alignas|[A-Z_\d]+)\s*\0")
_STATIC = re.compile(r"\bstatic\b[^;{=]*[;{=]")
_FUNCTION = re.compile(r"[^\0]*\w\s*\0[\w\s]*[;{]")
_CONSTANT = re.compile(r"\bconst\b[^*]*$")


class FileOutline(Struct):
    """This is enough of a file to tell which others can share a compiler run with it."""

    includes: list[str] = []
    """These keep their quotes or brackets."""
    macros: set[str] = set()
    """These are still defined, or undefined, at the end of the file."""
    early_macros: set[str] = set()
    """These are set before an include."""
    macro_bodies: dict[str, set[str]] = {}
    """Each macro that the file defines stands here with the words of its body."""
    tested: set[str] = set()
    """These are the words of its conditions."""
    words: set[str] = set()
    code_words: set[str] = set()
    """These are the words outside directives and the sizes of arrays."""
    outer_words: set[str] = set()
    """These are the words of the code outside functions."""
    private: set[str] = set()
    """Another file may mean something else by these names of statics, types and variables."""
    size: int = 0
    has_computed_include: bool = False
    has_static_variable: bool = False
    changes_compiler: bool = False
    """It has a pragma that lasts, or a macro that the system's headers obey."""


def of(content: bytes) -> FileOutline:
    """Return the outline of a file with this content."""
    text = content.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    text = "\n" + text.replace("\r\n", "\n").replace("\\\n", "")
    parts = _DIRECTIVE.split(_COMMENT_OR_LITERAL.sub(r"\1", text))
    code_pieces = parts[::3]
    directives = list(zip(parts[1::3], map(str.strip, parts[2::3]), strict=True))
    outline = FileOutline()
    _read_directives(outline, directives)
    _read_code(outline, _STRING.sub("", "".join(code_pieces)))
    return outline


def _read_directives(outline: FileOutline, directives: list[tuple[str, str]]) -> None:
    has_guard = _has_guard(directives)
    for number, (kind, rest) in enumerate(directives):
        if has_guard and number < 2:
            continue
        if kind.startswith("include"):
            _read_include(outline, rest)
            continue
        names = _NAME.findall(rest)
        outline.words.update(names)
        if kind.startswith(("if", "elif")):
            outline.tested.update(name for name in names if name != "defined")
        elif kind in ("define", "undef") and names:
            body = _NAME.findall(_ARRAY_SIZE.sub("", rest))[1:]
            _read_macro(outline, kind, names[0], body)
        elif kind == "pragma" and not _HARMLESS_PRAGMA.match(rest):
            outline.changes_compiler = True
    if any(map(_SYSTEM_SWITCH.fullmatch, outline.macros | outline.early_macros)):
        outline.changes_compiler = True


def _has_guard(directives: list[tuple[str, str]]) -> bool:
    if len(directives) < 3 or directives[0][0] != "ifndef":
        return False
    return directives[1] == ("define", directives[0][1])


def _read_include(outline: FileOutline, operand: str) -> None:
    outline.early_macros |= outline.macros
    included = _INCLUDED.match(operand)
    if not included:
        outline.has_computed_include = True
        return
    outline.includes.append(included[0])


def _read_macro(outline: FileOutline, kind: str, name: str, body: list[str]) -> None:
    if kind == "define":
        outline.macros.add(name)
        outline.macro_bodies.setdefault(name, set()).update(body)
    elif name in outline.macro_bodies and name not in outline.tested:
        # A macro that the file both defines and undefines concerns no other file.
        outline.macros.discard(name)
    else:
        outline.macros.add(name)


def _read_code(outline: FileOutline, code: str) -> None:
    outline.size = len(code)
    outline.words.update(_NAME.findall(code))
    # A parameter may be declared as `values[static 4]`, which makes nothing static.
    code = _ARRAY_SIZE.sub("[]", code)
    outline.code_words.update(_NAME.findall(code))
    outline.has_static_variable = any(map(_is_variable, _STATIC.findall(code)))
    for statement in _outer_statements(code):
        outline.outer_words.update(_NAME.findall(statement))
        outline.private.update(_private_names(statement))
    if "_Pragma" in outline.outer_words:
        outline.changes_compiler = True


def _outer_statements(code: str) -> list[str]:
    """Return the statements outside functions, each without what it has between braces."""
    statements: list[str] = []
    unfinished = ""
    depth = 0
    parts = re.split(r"([{}])", code)
    for text, brace in zip(parts[::2], [*parts[1::2], ""], strict=True):
        if depth:
            depth += 1 if brace == "{" else -1
            continue
        *whole, last = (unfinished + text).split(";")
        statements += [f"{statement};" for statement in whole]
        unfinished = ""
        if brace != "}" and not _LINKAGE_BLOCK.search(last):
            statements.append(f"{last}{{")
            depth = 1
            # Further names may follow the braces of a type or a value.
            if "(" not in last or "=" in last:
                unfinished = "static "
    return statements


def _private_names(statement: str) -> list[str]:
    defined_type = "(" not in statement and _TYPE.search(statement)
    if defined_type:
        return list(filter(None, [defined_type[1]]))
    if not _PRIVATE.search(statement):
        return []
    statement = _without_parentheses(_FUNCTION_POINTER.sub(r" \1", statement))
    # What follows an `=` is a value, up to the next declarator.
    statement = re.sub(r"=[^,;{]*", "=", statement)
    return [name for name in _DECLARED.findall(statement.replace("\0", "(")) if name != "static"]


def _is_variable(static_declaration: str) -> bool:
    """Tell whether a declaration may be of something that can change."""
    declaration = _ATTRIBUTE.sub("", _without_parentheses(static_declaration))
    if "\0" in declaration:
        return not _FUNCTION.fullmatch(declaration)
    return not _CONSTANT.search(declaration)


def _without_parentheses(text: str) -> str:
    """Return the text with a null character for each outermost pair and what it holds."""
    count = 1
    while count:
        text, count = _PARENTHESES.subn("\0", text)
    return text
