"""This module makes JSON Schemas for editors, from the models that check the files."""

from typing import Any

import msgspec

from buildctl.recipe.model import Recipe
from buildctl.recipe.platform import Platform
from buildctl.recipe.sdk import SdkDescription

MODELS: dict[str, type] = {"recipe": Recipe, "platform": Platform, "sdk": SdkDescription}


def json_schema(kind: str) -> dict[str, Any]:
    """Return the schema of one of the formats in `MODELS`."""
    schema: dict[str, Any] = _as_people_write(msgspec.json.schema(MODELS[kind]))
    top = schema["$defs"][MODELS[kind].__name__]
    top["patternProperties"] = {"^x-": {}}
    if kind == "platform":
        top["required"] = ["schema"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _as_people_write(node: Any) -> Any:
    """Loosen the types, as an editor takes `1.10` for a number and `yes` for text.

    A list of one may also be written as its item.
    """
    if isinstance(node, list):
        return [_as_people_write(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_people_write(value) for key, value in node.items()}
    match node.get("type"):
        case "string":
            node["type"] = ["string", "number", "boolean"]
        case "boolean" | "number":
            node["type"] = [node["type"], "string"]
        case "array":
            items = node.pop("items")
            node["anyOf"] = [{"type": node.pop("type"), "items": items}, items]
        case "object" if "properties" in node:
            node["additionalProperties"] = False
    return node
