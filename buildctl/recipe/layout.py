"""These are the names at the top of a bundle that buildctl keeps for itself."""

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
