"""This module changes a draft until CMake configures the project, and notes what still lacks."""

import re
import textwrap
from collections.abc import Callable

from msgspec.structs import replace

from buildctl.builders import packages
from buildctl.core.errors import BuildctlError
from buildctl.engine.trial.running import Trial
from buildctl.engine.trial.trace import Stop
from buildctl.store.context import Context
from buildctl.workflows.new import choosing, drafting, switches, versions
from buildctl.workflows.new.draft import Draft
from buildctl.workflows.new.trials import Trials, patterns_wanted

_MOST_ROUNDS = 30
_MOST_SWITCHES_TRIED = 4
_PLAIN_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)


def complete(context: Context, draft: Draft, may_fetch: Callable[[str], bool] | None) -> None:
    """Configure the project for Arm, and add what that shows to the draft."""
    trials = Trials(context, draft, may_fetch)
    try:
        trial = _settle(trials)
    except BuildctlError as error:
        draft.notes.append(f"the project was not configured, since {error.brief}")
        return

    stated = trial.values.get("CMAKE_PROJECT_VERSION", "")
    if versions.is_usable(stated):
        draft.version = stated
    draft.version = draft.version or versions.from_trial(trial)
    if trial.failure or trial.unlisted or trial.download_failure or trials.stand_ins:
        _note_what_lacks(trials, trial)
        if trial.compiles and not draft.compiler:
            draft.notes.append("the recipe stays on gcc, as clang is tried only if nothing lacks")
    else:
        if not trial.installs and (draft.installs or not draft.bundle):
            draft.bundle = drafting.bundle_of(trial.outputs)
        draft.installs = trial.installs
        for package in trial.packages_not_found:
            advice = packages.how_to_get(package)
            draft.notes.append(
                f"the project goes without the package {package}; to have it: {advice}"
            )
        if trial.compiles and not draft.compiler:
            choosing.choose_compiler(trials, trial)
    trials.keep_pins(trial)


def _settle(trials: Trials) -> Trial:
    """Take one obstacle after another out of CMake's way, and return the last trial."""
    trial = trials.run()
    for _ in range(_MOST_ROUNDS):
        # What tests and examples ask for does not count, so those go first.
        if _switch_off_extras(trials.draft, trial):
            trial = trials.run()
            continue
        further = _get_past_stop(trials, trial)
        if further is None:
            break
        trial = further
    return trial


def _switch_off_extras(draft: Draft, trial: Trial) -> bool:
    """Add a define for each option that builds tests or the like, and tell whether any is new."""
    count = len(draft.defines)
    descriptions = {words[0]: "".join(words[1:2]) for words in trial.trace.arguments_of("option")}
    for option, value in trial.switches.items():
        wanted = switches.against_extras(option, value, descriptions.get(option, ""))
        if wanted and option not in draft.defines:
            draft.define_optionally(option, wanted)
    return len(draft.defines) > count


def _get_past_stop(trials: Trials, trial: Trial) -> Trial | None:
    """Return a trial that gets further through an option or a stand-in, if either helps."""
    stand_ins = trials.stand_ins
    for stop in trial.stops:
        is_new_content = stop.content not in stand_ins.contents
        if trial.unlisted and _PLAIN_NAME.fullmatch(stop.content) and is_new_content:
            trials.unfetched += patterns_wanted(trial)
            trials.stand_ins = replace(stand_ins, contents=(*stand_ins.contents, stop.content))
            return trials.run()
        if _PLAIN_NAME.fullmatch(stop.package) and stop.package not in stand_ins.packages:
            further = _avoid_with_option(trials, trial, stop)
            if further:
                return further
            trials.stand_ins = replace(stand_ins, packages=(*stand_ins.packages, stop.package))
            return trials.run()
    # Any other error may be the mere result of a download or a package that is not there.
    if trial.stops and not (stand_ins or trial.unlisted or trial.download_failure):
        return _avoid_with_option(trials, trial, trial.stops[0])
    return None


def _avoid_with_option(trials: Trials, trial: Trial, stop: Stop) -> Trial | None:
    """Try the options that may lead to a stop. Keep the first that avoids it, with a note."""
    draft = trials.draft
    for option in _options_behind(draft, trial, stop)[:_MOST_SWITCHES_TRIED]:
        value = "OFF" if switches.is_on(trial.switches[option]) else "ON"
        draft.define_optionally(option, value)
        further = trials.run()
        if not any(_is_no_better(stop, other, option) for other in further.stops):
            reason = f"CMake otherwise stops at {_summary(stop)}"
            if stop.package:
                reason = f"the project otherwise requires the package {stop.package};"
                reason += f" to have it: {packages.how_to_get(stop.package)}"
            draft.notes.append(f"{option} is set to {value}, as {reason}")
            return further
        del draft.defines[option]
    return None


def _options_behind(draft: Draft, trial: Trial, stop: Stop) -> list[str]:
    """Return the options in the conditions round a stop, and those named after its package."""
    names = list(stop.conditions)
    if stop.package:
        names += [
            name for name in trial.switches if stop.package.upper() in name.upper().split("_")
        ]
    options = []
    for name in dict.fromkeys(names):
        if name not in trial.switches or name in draft.defines:
            continue
        # To switch an option on may overrule a check that the project has made for a reason.
        is_safe = bool(stop.package) or switches.is_on(trial.switches[name])
        if is_safe and switches.is_projects_own(name):
            options.append(name)
    return options


def _is_no_better(stop: Stop, other: Stop, option: str) -> bool:
    """Tell whether a changed option has left a stop as it was, or has led to one of its own."""
    if option in other.conditions and not other.content:
        return True
    if stop.package:
        return stop.package == other.package
    return stop.place == other.place


def _note_what_lacks(trials: Trials, trial: Trial) -> None:
    draft = trials.draft
    wanted = dict.fromkeys([*trials.unfetched, *patterns_wanted(trial)])
    unasked = [pattern for pattern in wanted if pattern not in trials.declined]
    if unasked:
        draft.downloads += unasked
        draft.notes.append(
            f"the project downloads {', '.join(unasked)}: keep under `downloads` only what you"
            " trust; these were not fetched, so a build may name more (`new --download PATTERN`"
            " fetches them, and finds those too)"
        )
    for pattern in wanted.keys() & trials.declined:
        draft.notes.append(f"the project needs {pattern}: give a source that `replaces` it")
    for package in trials.stand_ins.packages:
        advice = packages.how_to_get(package)
        draft.notes.append(f"the project requires the package {package}: {advice}")

    if trial.download_failure:
        reason = str(trial.download_failure).partition("\n")[0]
        draft.notes.append(f"a download has failed: {reason}")
    elif trial.failure and not (wanted or trials.stand_ins):
        reason = f"the trial has failed with: {trial.first_error}"
        if trial.stops:
            reason = f"CMake stops at {_summary(trial.stops[0])}"
        # The log's path is this machine's, and a note stays in the recipe.
        remedies = [line for line in trial.failure.remedy.splitlines() if trial.log not in line]
        draft.notes.append("; ".join([reason, *remedies]))


def _summary(stop: Stop) -> str:
    return f"{stop.place} ({textwrap.shorten(stop.message, 200)})"
