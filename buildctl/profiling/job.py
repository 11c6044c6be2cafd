"""One measurement to make, and the runner's command line for it."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from buildctl.core.errors import UsageError, suggest

ETDUMP = "model.etdump"
_LOOK_UP = re.compile(r"\$\(([^()]*)\)")


@dataclass(frozen=True)
class Job:
    model: Path
    runs: int
    warmup: int
    timeout: float
    inputs: Sequence[Path] = ()
    data: Path | None = None
    threads: int | None = None
    unit: str = "us"


def prepare(job: Job, template: Sequence[str], folder: Path, root: str) -> list[str]:
    """Put the inputs in the folder that the runner starts in, and fill in the look-ups of a recipe's `profile.run`.

    `root` is the bundle's folder on the device. An argument whose look-up has no value is left out.
    """
    # Runners split their lists at commas and spaces, so the inputs get names that have neither.
    inputs = [
        shutil.copyfile(path, folder / f"input-{index}.bin").name
        for index, path in enumerate(job.inputs)
    ]
    if inputs:
        (folder / "inputs.txt").write_text(" ".join(inputs) + "\n")
    values = {
        "bundle": root,
        "model": str(job.model.resolve()),
        "data": str(job.data.resolve()) if job.data else "",
        "etdump": ETDUMP,
        "iterations": str(job.warmup + job.runs),
        "inputs": ",".join(inputs),
        "input-list": "inputs.txt" if inputs else "",
        "threads": str(job.threads or ""),
    }
    used = {name for word in template for name in _LOOK_UP.findall(word)}
    for name in sorted(used - values.keys()):
        raise UsageError(
            f"`profile.run` in the recipe has the unknown look-up $({name})",
            remedy=suggest(name, values),
        )
    for flag, names in (
        ("--input", ["inputs", "input-list"]),
        ("--data", ["data"]),
        ("--threads", ["threads"]),
    ):
        if values[names[0]] and used.isdisjoint(names):
            raise UsageError(
                f"this bundle's runner takes no {flag}",
                remedy=f"leave it out, or add an argument with $({names[0]}) to `profile.run` in the recipe",
            )
    kept = [word for word in template if all(values[name] for name in _LOOK_UP.findall(word))]
    return [_LOOK_UP.sub(lambda match: values[match[1]], word) for word in kept]
