"""What an audit reports, and how that is put into words."""

from collections.abc import Iterable
from typing import Literal

from buildctl.core.documents import Record

Severity = Literal["error", "warning"]


class Finding(Record, frozen=True):
    """One thing that is wrong with one file."""

    severity: Severity
    """It is an error if the file would not load or breaks a declared rule."""
    code: str
    file: str
    cause: str
    """This is the rest of a sentence that begins with the file's name."""
    remedy: str

    def __str__(self) -> str:
        return f"{self.file} {self.cause}\n  {self.remedy}"


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """Make findings fit to be shown: printable, each only once, and the errors first."""
    shown = set()
    for finding in findings:
        texts = map(printable, (finding.file, finding.cause, finding.remedy))
        shown.add(Finding(finding.severity, finding.code, *texts))
    return sorted(shown, key=lambda each: (each.severity, each.file, each.code, each.cause))


def printable(text: str) -> str:
    """Spell out control characters and stray bytes, which names in anyone's files may hold."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def listing(names: Iterable[str], limit: int = 3) -> str:
    """Join the first few names with commas, and say how many more there are."""
    names = list(names)
    text = ", ".join(names[:limit])
    if len(names) > limit:
        text += f" and {len(names) - limit} more"
    return text
