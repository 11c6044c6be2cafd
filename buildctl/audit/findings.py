"""What an audit reports."""

from collections.abc import Iterable
from typing import Literal

from buildctl.core.documents import Record

Severity = Literal["error", "warning"]


class Finding(Record, frozen=True):
    severity: Severity
    """An error if the file would not load or breaks a declared rule."""
    code: str
    file: str
    cause: str
    """Reads on from the file's name."""
    remedy: str

    def __str__(self) -> str:
        return f"{self.file} {self.cause}\n  {self.remedy}"


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """Fit to be shown: each once, and errors first."""
    shown = {
        Finding(f.severity, f.code, *map(printable, (f.file, f.cause, f.remedy))) for f in findings
    }
    return sorted(
        shown, key=lambda finding: (finding.severity, finding.file, finding.code, finding.cause)
    )


def printable(text: str) -> str:
    """Names come from anyone's files, so control characters and stray bytes are spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def some(names: Iterable[str], most: int = 3) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (
        f" and {len(listed) - most} more" if len(listed) > most else ""
    )
