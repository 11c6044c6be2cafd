"""The command line, the Python API and the command reference all offer the same commands."""

import ast
import inspect
import runpy
from pathlib import Path

import pytest
import typer

from buildctl import api
from buildctl.cli import app
from buildctl.planning.request import Selection
from tests import support

SELECTING = ("build", "lock", "fetch", "explain", "shell")
API_NAMES = {name: name for name in app.COMMANDS} | {"list": "catalog"}


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(app.create_app()).commands


def test_every_command_module_is_in_one_group():
    modules = (support.ROOT / "buildctl/cli/commands").glob("[a-z]*.py")
    assert sorted(app.COMMANDS) == sorted(module.stem for module in modules)


def test_the_help_has_every_group_and_every_summary_whole(cli, commands):
    said = " ".join(cli("--help").stdout.split())
    for purpose, names in app.GROUPS.items():
        assert f"{purpose}: {names[0]} " in said
    for name, command in commands.items():
        summary = " ".join(command.help.partition("\n\n")[0].split())
        assert f"{name} {summary}" in said


def test_the_command_reference_is_current():
    script = runpy.run_path(str(support.ROOT / "docs/update_reference.py"))
    written = script["COMMANDS"].read_text(encoding="utf-8")
    assert written == script["commands"](), "run python docs/update_reference.py"


def test_type_checkers_see_every_command_in_the_api():
    exported = set()
    for node in ast.walk(ast.parse(Path(api.__file__).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("buildctl.workflows."):
            exported.update(alias.asname for alias in node.names)
    assert exported == set(API_NAMES.values())


@pytest.mark.parametrize("name", API_NAMES.values())
def test_every_function_takes_a_context_as_its_last_keyword(name):
    parameters = inspect.signature(getattr(api, name)).parameters.values()
    last = [each for each in parameters if each.kind is not each.VAR_KEYWORD][-1]
    assert (last.name, last.kind, last.default) == ("context", last.KEYWORD_ONLY, None)


@pytest.mark.parametrize("name", SELECTING)
def test_commands_that_select_builds_do_so_alike(name, commands, context):
    flags = {flag for parameter in commands[name].params for flag in parameter.opts}
    shared = {flag for parameter in commands["fetch"].params for flag in parameter.opts}
    assert flags >= shared

    function = getattr(api, name)
    with pytest.raises(api.UsageError, match="unknown architecture"):
        function("executorch", arch="vax", context=context)
    with pytest.raises(api.UsageError, match="unknown architecture"):
        function(api.Request(["executorch"], arch="vax"), context=context)
    with pytest.raises(TypeError, match="'platform'"):
        function("executorch", platform="linux-aarch64", context=context)


def test_a_request_has_a_field_for_every_keyword():
    assert set(Selection.__annotations__) <= set(api.Request.__struct_fields__)


def test_keywords_and_a_request_mean_the_same(context, project):
    support.write(project, support.HELLO)
    by_keywords = api.explain(".", arch="arm64", sources={"hello": "src"}, context=context)
    request = api.Request(["."], arch="arm64", sources={"hello": Path("src")})
    assert api.explain(request, context=context) == by_keywords
    assert [each.bundle for each in by_keywords] == ["hello-1.10-linux-aarch64"]


def test_another_build_type_shows_in_the_name_of_all_but_tools(cli, project):
    for name in ("app", "library", "generator"):
        support.write(project / name, support.HELLO | {"recipe.yaml": support.recipe(name, "")})
    body = "needs: [../library]\ntools: {generator: ../generator}"
    support.write(project / "app", {"recipe.yaml": support.recipe("app", body)})

    def variants(build_type):
        found = cli.json("explain", "./app", "--arch=aarch64", f"--build-type={build_type}")
        return [each["bundle"].partition("64")[2] for each in found["bundles"]]

    assert variants("DEBUG") == ["-debug", "", "-debug"]
    assert variants("release") == ["", "", ""]
    assert "did you mean `Debug`" in cli("explain", "./app", "--build-type=Debg", status=2).stderr
