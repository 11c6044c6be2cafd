"""Text that is read from a file remembers its place, so that any later error can show the line.

A place is written FILE:LINE.
"""


class TextWithPlace(str):
    """This is a string that knows where it was written."""

    place = ""


def with_place(text: str, place: str) -> TextWithPlace:
    """Return the same text, marked as written at the place."""
    result = TextWithPlace(text)
    result.place = place
    return result


def place_of(value: object) -> str:
    """Return where a value was written, or "" if it did not come from a file."""
    return getattr(value, "place", "")
