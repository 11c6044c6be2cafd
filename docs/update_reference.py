"""Write docs/reference.md from the models that check the files: python docs/update_reference.py"""

from pathlib import Path

from msgspec import inspect

from buildctl.recipe.model import Body, When
from buildctl.recipe.schema import MODELS

REFERENCE = Path(__file__).with_name("reference.md")
HEAD = """\
# Reference

Every key of the three YAML formats, written by `docs/update_reference.py` from the models that check them.
[recipes.md](recipes.md), [platforms.md](platforms.md) and [sdks.md](sdks.md) explain them.
`buildctl show --schema recipe` (or `platform`, `sdk`) prints a JSON Schema for your editor.
"""
WORDS = {
    inspect.StrType: "text",
    inspect.BoolType: "switch",
    inspect.IntType: "number",
    inspect.FloatType: "number",
}


def spell(kind, records):
    match kind:
        case inspect.Metadata():
            return spell(kind.type, records)
        case inspect.UnionType():
            return " or ".join(
                spell(each, records)
                for each in kind.types
                if not isinstance(each, inspect.NoneType)
            )
        case inspect.ListType():
            return f"list of {spell(kind.item_type, records)}"
        case inspect.DictType():
            return f"name: {spell(kind.value_type, records)}"
        case inspect.LiteralType():
            return " or ".join(f"`{value}`" for value in kind.values)
        case inspect.StructType():
            if kind.cls not in records:
                records.append(kind.cls)
            return f"[{kind.cls.__name__}](#{kind.cls.__name__.lower()})"
    return WORDS[type(kind)]


def reference():
    lines = [HEAD]
    for model in MODELS.values():
        records = [model]
        for record in records:
            lines.append(f"{'##' if record is model else '###'} {record.__name__}\n")
            if record is When:
                lines.append(
                    "Besides the keys of [Recipe](#recipe) from `sources` to `unsupported`:\n"
                )
            lines.append("| Key | Value | Meaning |\n|---|---|---|")
            for field in sorted(
                inspect.type_info(record).fields, key=lambda field: not field.required
            ):
                if record is When and field.name in Body.__struct_fields__:
                    continue
                meaning = field.type.extra_json_schema["description"].replace("|", "\\|")
                if field.required:
                    meaning += " Required."
                elif isinstance(field.default, str | int | float) and field.default:
                    meaning += f" Default: `{field.default}`."
                lines.append(
                    f"| `{field.encode_name}` | {spell(field.type, records)} | {meaning} |"
                )
            lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    REFERENCE.write_text(reference())
