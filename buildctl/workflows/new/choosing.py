"""This module chooses clang, which compiles faster, if the project loses nothing through that."""

from buildctl.core.errors import BuildctlError
from buildctl.engine.trial.running import Trial
from buildctl.workflows.new.trials import Trials

_MOST_NAMED = 3


def choose_compiler(trials: Trials, with_gcc: Trial) -> None:
    """Set the draft's compiler to clang, or else note why it stays on gcc."""
    draft = trials.draft
    draft.compiler = "clang"
    try:
        reason = _reason_against(with_gcc, trials.run(compile_samples=True))
    except BuildctlError as error:
        reason = error.brief
    if reason:
        draft.compiler = "gcc"
        draft.notes.append(f"the recipe stays on gcc, as {reason}")


def _reason_against(with_gcc: Trial, with_clang: Trial) -> str:
    if with_clang.failure:
        return f"the project fails with clang: {with_clang.first_error}"
    kept = set(with_clang.features)
    lost = [feature for feature in with_gcc.features if feature not in kept]
    if len(lost) > _MOST_NAMED:
        lost[_MOST_NAMED:] = [f"and {len(lost) - _MOST_NAMED} more"]
    if lost:
        return f"with clang the build would lack {', '.join(lost)}"
    if with_clang.downloads != with_gcc.downloads:
        return "the project downloads other files with clang"
    return ""
