"""Supplies are what a step must not hold: this machine's paths, and the user's secrets."""

from typing import TYPE_CHECKING

from msgspec import Struct

from buildctl.core import digests
from buildctl.core.errors import redact
from buildctl.inputs.trees import Tree
from buildctl.recipe.text import place_of, with_place

if TYPE_CHECKING:
    from buildctl.inputs.sdks import Sdk


class Supplies(Struct, frozen=True):
    """Each mapping leads from the form that a step has to the real thing."""

    trees: dict[str, Tree] = {}
    """Local files and folders stand here by digest."""
    sdks: dict[str, "Sdk"] = {}
    """SDKs stand here by digest."""
    addresses: dict[str, str] = {}
    """An address without credentials leads to the one with them."""
    values: dict[str, str] = {}
    """The values of private environment variables stand here by digest."""

    def publish(self, address: str) -> str:
        """Return the address without its credentials, which are kept here."""
        public = with_place(redact(address), place_of(address))
        self.addresses[public] = address
        return public

    def address(self, public: str) -> str:
        """Return the address with its credentials."""
        return self.addresses.get(public, public)

    def conceal(self, value: str) -> str:
        """Return the digest that stands for a private value, which is kept here."""
        digest = digests.of_data(value)
        self.values[digest] = value
        return digest
