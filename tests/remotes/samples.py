"""Builds small bundles for the tests with the product itself. Nothing is compiled."""

import yaml

from buildctl.workflows.build import build
from tests import support


def build_sample(
    context, folder, content=b"tool", *, platform="linux-aarch64", options=None, **recipe
):
    """Build a bundle of one file, with its provenance. Other keywords are fields of the recipe."""
    source = {"path": "src"}
    if recipe.pop("restricted", False):
        source["restricted"] = ["tool"]
    declared = {name: {"default": "none"} for name in options or {}}
    fields = {
        "schema": 1,
        "name": "sample",
        "version": "1.0",
        "options": declared | recipe.pop("declared", {}),
        "sources": {"sample": source},
        "bundle": {"share/tool": "$(sources.sample)/tool"},
    }
    support.write(folder, {"recipe.yaml": yaml.safe_dump(fields | recipe), "src/tool": content})
    [bundle] = build(
        folder, platforms=[platform], options=options, out=folder / "dist", context=context
    )
    return bundle.path
