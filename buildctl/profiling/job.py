"""One measurement to make, and the runner's command line for it."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from buildctl.core import tensors
from buildctl.core.errors import UsageError
from buildctl.profiling.results import INSTRUCTIONS, MICROSECONDS
from buildctl.recipe import lookups

# These name the files that the runner writes in its folder.
ETDUMP = "model.etdump"
REPORT = "report.json"
OUTPUTS = "output"

# For each option that a runner may lack, these are the look-ups that pass it on.
_OPTIONS = {
    "--input": ["inputs", "npy-inputs", "input-list"],
    "--expect": ["outputs"],
    "--data": ["data"],
    "--method": ["method"],
    "--operators": ["operators"],
    "--threads": ["threads"],
}


@dataclass(frozen=True)
class ProfileJob:
    """A model, and how to run it."""

    model: Path
    runs: int
    warmup: int
    timeout: float
    inputs: Sequence[Path] = ()
    data: Path | None = None
    threads: int | None = None
    unit: str = MICROSECONDS
    """This is what a microsecond on the device's clock stands for."""
    method: str | None = None
    operators: Sequence[Path] = ()
    wants_outputs: bool = False


def uses(template: Sequence[str], name: str) -> bool:
    """Return whether a recipe's `profile.run` has the look-up `$(name)`."""
    return any(lookups.fill(word, {name: ""}, later=None) != word for word in template)


def require_options(job: ProfileJob, template: Sequence[str]) -> None:
    """Raise an error if the job has an option that the runner cannot be given."""
    given = {
        "--input": job.inputs,
        "--expect": job.wants_outputs,
        "--data": job.data,
        "--method": job.method,
        "--operators": job.operators,
        "--threads": job.threads,
    }
    for option, names in _OPTIONS.items():
        if given[option] and not any(uses(template, name) for name in names):
            raise UsageError(
                f"this bundle's runner takes no {option}",
                remedy=f"leave it out, or pass $({names[0]}) in `profile.run` of the recipe",
            )


def prepare(job: ProfileJob, template: Sequence[str], folder: Path, root: str) -> list[str]:
    """Put the job's files in the folder that the runner starts in, and return its command.

    `template` is the recipe's `profile.run`, and `root` is the bundle's folder on the device. An
    argument whose look-up has no value is left out.
    """
    # Runners split their lists at commas and spaces, so the files get names that have neither.
    inputs = []
    for index, path in enumerate(job.inputs):
        inputs.append(_input_name(index))
        if uses(template, "npy-inputs"):
            shutil.copyfile(path, folder / inputs[-1])
        else:
            (folder / inputs[-1]).write_bytes(tensors.read(path).data)
    if inputs:
        (folder / "inputs.txt").write_text(" ".join(inputs) + "\n")
    for index, path in enumerate(job.operators):
        shutil.copyfile(path, folder / _library_name(index))

    values = {
        "bundle": root,
        "model": _place(job, job.model, folder, _model_name(job)),
        "data": _place(job, job.data, folder, "weights.ptd") if job.data else "",
        "method": job.method or "",
        "operators": ",".join(map(_library_name, range(len(job.operators)))),
        "inputs": ",".join(inputs),
        "npy-inputs": ",".join(inputs),
        "input-list": "inputs.txt" if inputs else "",
        "outputs": OUTPUTS if job.wants_outputs else "",
        "etdump": ETDUMP,
        "report": REPORT,
        "iterations": str(job.warmup + job.runs),
        "threads": str(job.threads or ""),
    }
    empty = [name for name, value in values.items() if not value]
    command = []
    for word in template:
        filled = lookups.finish(word, values)
        if not any(uses([word], name) for name in empty):
            command.append(filled)
    return command


def with_users_names(job: ProfileJob, message: str) -> str:
    """Return a message of the runner with each file called as the user called it."""
    names = {_model_name(job): job.model, "weights.ptd": job.data}
    names.update({_input_name(index): path for index, path in enumerate(job.inputs)})
    names.update({_library_name(index): path for index, path in enumerate(job.operators)})
    for name, path in names.items():
        message = message.replace(f" {name}", f" {path or name}")
    return message


def _place(job: ProfileJob, path: Path, folder: Path, name: str) -> str:
    """Return the path to give the runner for a file that may be too large to copy."""
    if job.unit != INSTRUCTIONS:
        return str(path.resolve())
    # The length of a path moves the runner's heap, and with it the count.
    (folder / name).symlink_to(path.resolve())
    return name


def _model_name(job: ProfileJob) -> str:
    return "profiled.bpte" if job.model.suffix == ".bpte" else "profiled.pte"


def _input_name(index: int) -> str:
    return f"input-{index}.bin"


def _library_name(index: int) -> str:
    return f"operators-{index}.so"
