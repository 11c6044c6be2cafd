"""Write the two generated pages of the manual. Run it as `python docs/update_reference.py`.

reference.md comes from the models that check the YAML files, and commands.md from the command line.
"""

from pathlib import Path

import typer
from msgspec import inspect

from buildctl.cli.app import GROUPS, create_app
from buildctl.recipe.model import Body, When
from buildctl.recipe.schema import MODELS

REFERENCE = Path(__file__).with_name("reference.md")
COMMANDS = Path(__file__).with_name("commands.md")

REFERENCE_HEAD = """\
# Reference

This page lists every key of the three YAML formats. `docs/update_reference.py` writes it from the
models that check the files. [recipes.md](recipes.md), [platforms.md](platforms.md) and
[sdks.md](sdks.md) explain the formats, and `buildctl show --schema recipe` (or `platform`, `sdk`)
prints a JSON Schema for your editor.
"""
COMMANDS_HEAD = """\
# Commands

This page lists every command with its arguments and options, as `buildctl COMMAND --help` does.
`docs/update_reference.py` writes it from the command line itself.
"""
SCALARS = {
    inspect.StrType: "text",
    inspect.BoolType: "switch",
    inspect.IntType: "number",
    inspect.FloatType: "number",
}


def reference():
    """Return the text of reference.md."""
    lines = [REFERENCE_HEAD]
    for model in MODELS.values():
        # Each table adds the records that it mentions, so this list grows as it is read.
        records = [model]
        for record in records:
            level = "##" if record is model else "###"
            lines.append(f"{level} {record.__name__}\n")
            lines += record_table(record, records)
    return "\n".join(lines)


def record_table(record, records):
    """Return the lines that describe a record's keys, with the required ones first."""
    lines = []
    fields = sorted(inspect.type_info(record).fields, key=lambda field: not field.required)
    if record is When:
        lines.append("Besides the keys of [Recipe](#recipe) from `sources` to `unsupported`:\n")
        fields = [field for field in fields if field.name not in Body.__struct_fields__]
    rows = []
    for field in fields:
        if field.type.extra_json_schema.get("deprecated"):
            continue
        meaning = field.type.extra_json_schema["description"]
        if field.required:
            meaning += " Required."
        elif isinstance(field.default, str | int | float) and field.default:
            meaning += f" Default: `{field.default}`."
        rows.append((f"`{field.encode_name}`", describe_type(field.type, records), meaning))
    return lines + table(("Key", "Value", "Meaning"), rows)


def describe_type(kind, records):
    """Return a type in words. A record that is new to `records` is added to it."""
    match kind:
        case inspect.Metadata():
            return describe_type(kind.type, records)
        case inspect.UnionType():
            members = [each for each in kind.types if not isinstance(each, inspect.NoneType)]
            return " or ".join(describe_type(member, records) for member in members)
        case inspect.ListType():
            return f"list of {describe_type(kind.item_type, records)}"
        case inspect.DictType():
            return f"name: {describe_type(kind.value_type, records)}"
        case inspect.LiteralType():
            return " or ".join(f"`{value}`" for value in kind.values)
        case inspect.StructType():
            if kind.cls not in records:
                records.append(kind.cls)
            return f"[{kind.cls.__name__}](#{kind.cls.__name__.lower()})"
    return SCALARS[type(kind)]


def commands():
    """Return the text of commands.md."""
    known = typer.main.get_command(create_app()).commands
    overview = []
    sections = []
    for purpose, names in GROUPS.items():
        overview.append((purpose, ", ".join(f"[{name}](#{name})" for name in names)))
        for name in names:
            sections += command_section(name, known[name])
    return "\n".join([COMMANDS_HEAD, *table(("Purpose", "Commands"), overview), *sections])


def command_section(name, command):
    """Return the lines that describe one command."""
    context = typer.Context(command)
    usage = " ".join(["buildctl", name, *command.collect_usage_pieces(context)])
    rows = []
    for parameter in command.params:
        spelling, meaning = parameter.get_help_record(context)
        rows.append((f"`{spelling}`", " ".join(meaning.split())))
    return [
        f"## {name}\n",
        f"{command.help}\n",
        f"```\n{usage}\n```\n",
        *table(("Argument or option", "Meaning"), rows),
    ]


def table(header, rows):
    """Return the lines of a Markdown table, and an empty one after it."""
    lines = []
    for row in (header, *rows):
        cells = [cell.replace("|", "\\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    lines.insert(1, "|---" * len(header) + "|")
    return [*lines, ""]


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
    COMMANDS.write_text(commands(), encoding="utf-8")
