"""`diff` names the inputs, the files and the parts in which two bundles differ."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from buildctl.audit.parts import Part
from buildctl.core import archives
from buildctl.core.differences import between
from buildctl.workflows.diff import FileChange, diff
from tests import support
from tests.audit import samples

DOCUMENTS = st.recursive(
    st.sampled_from(["", "a", 0, 2]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(DOCUMENTS, DOCUMENTS)
def test_documents_differ_exactly_when_a_difference_is_found(old, new):
    assert bool(between(old, new)) == (old != new)


def test_differences_name_the_innermost_key():
    old = {"flags": ["-a", "-b"], "targets": ["x"], "same": 1}
    new = {"flags": ["-new", "-a", "-b"], "targets": ["y"], "same": 1, "defines": {"A": "ON"}}
    assert list(map(str, between(old, new))) == [
        'defines.A: (none) -> "ON"',
        'flags[0]: (none) -> "-new"',
        'targets[0]: "x" -> "y"',
    ]


def stamped(folder, stamp, **recipe):
    source = f'const char stamp[] = "built at {stamp}"; int main(void) {{ return 0; }}'
    samples.program(folder / "tree/bin/main", "-Wl,--build-id=none", source=source)
    return support.make_bundle(folder / "tree", folder, **recipe)


def test_the_same_bundle_packed_or_not(cli, tmp_path):
    first, second = stamped(tmp_path / "a", "noon"), stamped(tmp_path / "b", "noon")
    archives.unpack_top(second, tmp_path / "unpacked")
    assert (
        cli("diff", first, second).stdout
        == cli("diff", first, tmp_path / "unpacked").stdout
        == "the bundles are identical\n"
    )


def test_the_input_the_section_and_the_text_are_named(cli, tmp_path):
    first, second = stamped(tmp_path / "a", "12:01"), stamped(tmp_path / "b", "12:02", revision=1)
    assert cli("diff", first, second, status=1).stdout.splitlines() == [
        "inputs:",
        "  recipe.revision: (none) -> 1",
        "files:",
        "  bin/main differs in .rodata",
        '    .rodata: "built at 12:01" -> "built at 12:02"',
    ]
    assert cli.json("diff", first, second, status=1)["files"][0]["parts"][0]["name"] == ".rodata"


def test_each_kind_of_change(tmp_path, context):
    same = samples.program(tmp_path / "same.o", "-c")
    bundles = []
    for side in "ab":
        tree = support.write(
            tmp_path / side, {f"only-{side}": "", "run": "x", "text": f"one\nversion={side}\n"}
        )
        (tree / "run").chmod(0o755 if side == "a" else 0o644)
        (tree / "link").symlink_to(f"only-{side}")
        samples.archive(
            tree / "lib.a",
            same,
            samples.program(tmp_path / "other.o", "-c", source=f"int v = '{side}';"),
        )
        samples.zipped(tree / "w.whl", {"same.py": "", "other.py": side})
        bundles.append(support.make_bundle(tree, tmp_path / f"dist-{side}"))
    assert diff(*bundles, context=context).files == [
        FileChange("lib.a", "content", [Part("other.o")]),
        FileChange("link", "link"),
        FileChange("only-a", "removed"),
        FileChange("only-b", "added"),
        FileChange("run", "mode"),
        FileChange("text", "content", [Part("", "version=a", "version=b")]),
        FileChange("w.whl", "content", [Part("other.py")]),
    ]


@pytest.mark.parametrize(("name", "status"), [("absent", 2), ("text", 1)])
def test_what_is_no_bundle(cli, project, name, status):
    support.write(project, {"text": "hello"})
    assert name in cli("diff", name, name, status=status).stderr
