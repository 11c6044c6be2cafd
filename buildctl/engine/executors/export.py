"""This module trims a job for a container or a worker, which get no more than they need."""

from msgspec.structs import replace

from buildctl.engine.job import Job
from buildctl.inputs.supplies import Supplies


def trimmed(job: Job) -> Job:
    """Return the job with no other step's files or private values, and with no password."""
    step = job.step
    inputs = list(step.local.values())
    for other in job.steps.values():
        inputs += [local for local in other.local.values() if local.carried]

    supplies = Supplies()
    for local in inputs:
        supplies.trees[local.digest] = job.supplies.trees[local.digest]
    for pin in step.sdks.values():
        supplies.sdks[pin.digest] = job.supplies.sdks[pin.digest]
    for digest in step.private_environment.values():
        supplies.values[digest] = job.supplies.values[digest]
    return replace(job, supplies=supplies)
