"""These tests read recipes as people write and save them, and recipes that are wrong."""

import codecs
import resource
import subprocess

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from buildctl.core import documents
from buildctl.core.errors import UsageError
from buildctl.recipe import catalog, resolving, schema
from tests import support

CLEAN = """\
schema: 1
name: demo
version: 2.30
description: café
options:
  logging: {default: false}
sources:
  demo: {git: https://example.com/demo.git, commit: 0123456, patches: [fix.patch]}
cmake:
  targets: [runner]
  install: true
  defines:
    BUILD_TESTING: OFF
    LOGGING: $(options.logging)
    KEPT: ${CMAKE_SOURCE_DIR}
"""


def resolve(folder, content, platform="linux-aarch64", name="recipe.yaml", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    loaded = resolving.load(catalog.find_recipe(".", folder))
    return resolving.resolve(loaded, catalog.load_platform(platform, folder), options, "x86_64")


def test_scalars_keep_their_text(tmp_path):
    recipe = resolve(tmp_path, CLEAN).recipe
    assert (recipe.version, recipe.sources["demo"].commit) == ("2.30", "0123456")
    assert recipe.cmake.defines == {
        "BUILD_TESTING": "OFF",
        "LOGGING": "false",
        "KEPT": "${CMAKE_SOURCE_DIR}",
    }


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        f"---\n{CLEAN.rstrip()}",
        CLEAN.replace("\n", "  \n") + "\n\n...\n",
        CLEAN.replace("install: true", "install: yes").replace("default: false", "default: Off"),
        CLEAN.replace("install: true", "install: TRUE")
        .replace("[runner]", "runner")
        .replace("[fix.patch]", "fix.patch"),
        "x-common: &common {BUILD_TESTING: OFF}\n"
        + CLEAN.replace("BUILD_TESTING: OFF", "<<: *common"),
    ],
    ids=[
        "bom",
        "crlf",
        "cr",
        "utf16",
        "utf16be",
        "no-newline",
        "spaces",
        "yes",
        "single-values",
        "anchors",
    ],
)
def test_a_file_as_people_save_it_works_like_a_clean_one(tmp_path, saved):
    expected = documents.compact(resolve(tmp_path, CLEAN).recipe)
    assert documents.compact(resolve(tmp_path, saved).recipe) == expected


def test_yml_is_found_too(tmp_path):
    assert resolve(tmp_path, CLEAN, name="recipe.yml").recipe.name == "demo"


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("  targets:", "  target:", 10, "did you mean `targets`?"),
        ("description: café", "name: again", 4, "`name` is given twice"),
        ("  targets:", "\ttargets:", 10, "indented with a tab"),
        (
            "cmake:\n  targets: [runner]",
            "  cmake:\n    targets: [runner]\ncmake:",
            10,
            "unknown key `targets` in cmake",
        ),
        ("  targets:", "\xa0\xa0targets:", 10, "no-break space"),
        ("schema: 1", "```yaml\nschema: 1", 1, "Markdown fence"),
        ("schema: 1", "schema: 2", 1, "upgrade buildctl"),
        ("install: true", "install: maybe", 11, "true or false"),
        ("$(options.logging)", "$(options.loging)", 14, "did you mean `options.logging`?"),
        ("name: demo", "name: ../demo", 2, "must be text of the form"),
        (
            "git: https://example.com/demo.git, commit: 0123456",
            f"url: 'http://[', sha256: {'a' * 64}",
            8,
            "no address",
        ),
        ("commit: 0123456, ", "", 8, "no `tag` or `commit`"),
        ("commit: 0123456", "url: https://example.com/a.tgz", 8, "exactly one of"),
        ("  install: true", '  flags: ["-DA=1;2"]', 11, "cannot pass on a flag"),
        ("description: café", "bundle: {../up: $(build)/x}", 4, "outside the bundle"),
        ("description: café", "when: [{match: {sytem: linux}}]", 4, "cannot match on `sytem`"),
        ("description: café", "when: [{match: {os: andriod}}]", 4, "did you mean `android`?"),
    ],
)
def test_a_mistake_is_shown_with_its_line(tmp_path, old, new, line, says):
    with pytest.raises(UsageError) as caught:
        resolve(tmp_path, CLEAN.replace(old, new))
    assert caught.value.place.endswith(f"recipe.yaml:{line}") and says in str(caught.value)


BLOCKS = [
    "  - {match: {os: linux}, cmake: {flags: [-DLINUX], defines: {BUILD_TESTING: ON}}}\n",
    "  - {match: {arch: [arm64], options.logging: yes}, cmake: {flags: [-DLOUD]}}\n",
    "  - {match: {os: android}, cmake: {flags: [-DANDROID]}}\n",
]


def test_the_order_of_when_blocks_does_not_matter(tmp_path):
    one = resolve(tmp_path, CLEAN + "when:\n" + "".join(BLOCKS), logging="on")
    other = resolve(tmp_path, CLEAN + "when:\n" + "".join(reversed(BLOCKS)), logging="on")
    assert one.recipe == other.recipe
    assert one.variant == "logging"
    assert sorted(one.recipe.cmake.flags) == ["-DLINUX", "-DLOUD"]
    assert one.recipe.cmake.defines["BUILD_TESTING"] == "ON"


def test_when_blocks_that_disagree_are_an_error(tmp_path):
    contrary = "  - {match: {}, cmake: {defines: {BUILD_TESTING: NO}}}\n"
    with pytest.raises(UsageError, match="disagree on `BUILD_TESTING`"):
        resolve(tmp_path, f"{CLEAN}when:\n{BLOCKS[0]}{contrary}")


def test_values_that_would_share_a_name_get_different_ones(tmp_path):
    text = CLEAN.replace("{default: false}", "{default: plain}")
    names = {
        resolve(tmp_path, text, logging=value).variant for value in ("plain", "a b", "a/b", "a_b")
    }
    assert len(names) == 4 and not set("".join(names)) & set(" /")
    with pytest.raises(UsageError, match="cannot hold"):
        resolve(tmp_path, text, logging="$(sources.demo)")


LAUGHS = "x-0: &a0 [x]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (LAUGHS, "more than 100,000 values"),
        ("a: " + "[" * 100_000, "nest"),
        ("#" * (2 << 20), "larger than"),
    ],
    ids=["aliases", "nesting", "size"],
)
def test_past_a_limit_a_file_is_refused_in_little_memory_and_time(cli, project, content, says):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    (project / "recipe.yaml").write_text(content)
    done = subprocess.run(
        cli.command("build", "."),
        cwd=project,
        env=cli.environment,
        capture_output=True,
        preexec_fn=cap,
    )
    assert done.returncode == 2 and says in done.stderr.decode()


PIECES = st.sampled_from(
    [*"\n :[]{},&*-?!|>#'\"\t\0~", "$(", "<<", "when", "match", "stages", "\xff", "1e999"]
)


@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 12), PIECES), min_size=1, max_size=4
    )
)
def test_no_damage_to_a_recipe_is_anything_but_a_usage_error(tmp_path_factory, edits):
    text = CLEAN
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    try:
        assert resolve(tmp_path_factory.mktemp("fuzz"), text).recipe.name
    except UsageError as error:
        assert error.brief


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("recipe", "recipes/*/recipe.yaml"),
        ("platform", "toolchains/*.yaml"),
        ("sdk", "toolchains/sdks/*.yaml"),
    ],
)
def test_the_json_schema_accepts_the_built_in_files_and_no_misspelt_key(kind, pattern):
    validator = jsonschema.Draft202012Validator(schema.json_schema(kind))
    for path in support.ROOT.glob(pattern):
        content = yaml.safe_load(path.read_text())
        validator.validate(content)
        assert not validator.is_valid(content | {"nmae": "x"})
