"""These are the kinds of field from which the models are made."""

from typing import Annotated

from msgspec import Meta

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}$")]
Version = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+~-]{0,63}$")]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_.+-]*$")]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64}$")]
Commit = Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{7,64}$")]
RETIRED = Meta(description="It has no effect.", extra_json_schema={"deprecated": True})
"""Nothing reads such a key. It stays because stored recipes have it, and stored ids cover it."""


def doc(description: str) -> Meta:
    """Return a field's description, which the JSON Schema and the reference both show."""
    return Meta(description=description)
