"""This module names the fixed places in a bundle."""

PREFIX = "/usr/local"
"""Every project is told that it is installed here. This folder becomes the bundle's top."""

MANIFEST = "manifest.json"
SBOM = "sbom.cdx.json"
LICENSES = "licenses"
CARRIED = "recipe"
"""This folder holds the local inputs that the recipe has marked as public."""

RECORDS = (MANIFEST, SBOM, CARRIED)
"""These say how the bundle was built. They change with the inputs even if the result does not."""


def is_payload(name: str) -> bool:
    """Tell whether a path in a bundle is a result of the build, and not a record of it."""
    return name.partition("/")[0] not in RECORDS
