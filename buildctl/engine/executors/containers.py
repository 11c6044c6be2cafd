"""Building in containers: this machine fetches, and the image's copy of buildctl builds with no network."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path

import msgspec
from msgspec.structs import replace

from buildctl.builders.programs import ON_DEMAND
from buildctl.core import digests, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.engine import apart, fetching, results, scheduler
from buildctl.engine.execution import Share
from buildctl.engine.executors import foreign_sdks, inside, relay
from buildctl.engine.results import Result
from buildctl.inputs.sdks import Sdk
from buildctl.isolation import container, container_image, sandbox
from buildctl.planning.plan import Plan
from buildctl.recipe import sdk
from buildctl.recipe.step import Step
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

_MAIN = f"from {inside.__name__} import main; main()"
# Not by exec: the container's first process has to collect the orphans, which bash does and Python does not.
_START = ["bash", "-c", '"$@"; exit', "buildctl", container_image.PYTHON, "-I", "-c", _MAIN]
_SYSTEM = frozenset([Path("/usr/include")])
"""An SDK there belongs with the system's compiler, so it must be the image's own."""


class Containers:
    def __init__(self, context: Context, stack: ExitStack) -> None:
        self.context = context
        choice = [container_image.default_base(), os.environ.get(container.SWITCH, "")]
        root = context.store.use("containers", digests.of_data(choice)[:12])
        self.own = stack.enter_context(apart.apart(context, root))
        """With the store in which containers build, so that nothing built outside one is taken for their work."""
        self._images: dict[str, str] = {}
        self._in_image: dict[str, str] = {}
        """For each SDK that is not this machine's, by digest, the base image that has it."""

    @cached_property
    def engine(self) -> container.Engine:
        return container.find()

    def locate_sdks(
        self,
        context: Context,
        wanted: Sequence[tuple[str, str]],
        given: Mapping[str, Path],
        accepted: Collection[str],
    ) -> dict[str, Sdk]:
        named = (sdk.load(name, context.project).image for name, _ in wanted)
        ask = partial(self._sdk_of_image, next(filter(None, named), container_image.default_base()))
        return foreign_sdks.locate(ask, context, wanted, given, accepted=accepted, unusable=_SYSTEM)

    def run(
        self,
        context: Context,
        plan: Plan,
        missing: list[str],
        found: Mapping[str, Result],
        jobs: int | None,
        share: Share,
    ) -> dict[str, Result]:
        done, wanted = dict(found), set(missing)
        bases = {each: self._base(step) for each, step in plan.steps.items() if each in wanted}
        for base in bases.values():
            self._image(base)
        scheduler.fetch(context, plan, missing)
        public = replace(plan, supplies=replace(plan.supplies, addresses={}))

        def built(step_id: str, compiled: bool) -> None:
            if not (result := results.find(context, step_id)):
                raise BuildctlError(
                    f"the container left no sound {plan.steps[step_id].title}", remedy="run again"
                )
            done[step_id] = replace(result, compiled=compiled)
            share(step_id, done[step_id])

        def install(title: str, steps: list[str]) -> None:
            role = next(role for role in ON_DEMAND if ON_DEMAND[role] == title)
            for step in (plan.steps[each] for each in steps if role in plan.steps[each].conda):
                fetching.install(context, step, role)

        for base, group in groupby(bases, bases.__getitem__):
            steps = list(group)
            # A container that turns out to need a program that is fetched on demand says so, and ends.
            for _ in range(len(ON_DEMAND) + 1):
                if steps := [each for each in steps if each not in done]:
                    work = partial(inside.build, plan=public, missing=steps, found=done, jobs=jobs)
                    self._call(
                        base,
                        work,
                        self._inputs(plan, steps),
                        built=built,
                        lacks=partial(install, steps=steps),
                    )
            if not done.keys() >= set(steps):
                raise BuildctlError(
                    f"the container does not see the compilers in {self.context.store.root}"
                )
        return done

    def _base(self, step: Step) -> str:
        holding = {
            self._in_image[pin.digest] for pin in step.sdks.values() if pin.digest in self._in_image
        }
        if len(needed := holding | ({step.recipe.image} - {""})) > 1:
            raise UsageError(
                f"{step.title} and its SDKs need different images: {', '.join(sorted(needed))}",
                place=place_of(step.recipe.image),
                remedy="name one that has them all as the `image` of the SDK's description, or give --sdk NAME=FOLDER",
            )
        named = [*needed, *(pin.image for pin in step.sdks.values())]
        return next(filter(None, named), container_image.default_base())

    def _image(self, base: str) -> str:
        if base not in self._images:
            self._images[base] = container_image.ensure(self.context, self.engine, base)
        return self._images[base]

    def _sdk_of_image(self, call_base: str, name: str, ranges: list[str]) -> Sdk | None:
        description = sdk.load(name, self.context.project)
        is_the_systems = not _SYSTEM.isdisjoint(map(Path, description.folders))
        if not (base := description.image or (call_base if is_the_systems else "")):
            return None
        found: list[object] = []
        self._call(base, partial(inside.locate, name=name, ranges=ranges), [], located=found.append)
        if not found and is_the_systems:
            raise MissingError(
                f"the image {base} lacks the SDK {name}", remedy="choose a base image that has it"
            )
        located = (
            msgspec.convert(found[0], Sdk, dec_hook=lambda kind, text: kind(text))
            if found
            else None
        )
        self._in_image |= {located.pin.digest: base} if located else {}
        return located

    def _inputs(self, plan: Plan, step_ids: list[str]) -> Iterable[Path]:
        steps = [plan.steps[each] for each in plan.closure(step_ids, tools=True)]
        for tree in (
            plan.supplies.trees[local.digest] for step in steps for local in step.local.values()
        ):
            yield from (tree.root, *tree.outside)
        for digest in {
            pin.digest for each in step_ids for pin in plan.steps[each].sdks.values()
        } - self._in_image.keys():
            yield from (plan.supplies.sdks[digest].path, *plan.supplies.sdks[digest].beside)

    def _call(
        self,
        base: str,
        work: inside.Work,
        inputs: Iterable[Path],
        **handlers: Callable[..., object],
    ) -> None:
        own, store = self.own, self.context.store.root
        described = own.project / "toolchains"
        fetched, written = (
            [(store / kind).resolve() for kind in kinds] for kinds in (apart.FETCHED, apart.WRITTEN)
        )
        command = self.engine.command(
            self._image(base),
            _START,
            readable=[*inputs, *fetched, *([described] if described.is_dir() else [])],
            writable=[own.store.root, *written],
            environment={"BUILDCTL_CONTAINER": self.engine.name, sandbox.SWITCH: "off"},
        )
        with ExitStack() as stack:
            log = stack.enter_context(own.store.scratch()) / "errors"
            errors = stack.enter_context(log.open("wb"))
            running = stack.enter_context(
                process.start(command, stdin=process.PIPE, stdout=process.PIPE, stderr=errors)
            )
            relay.converse(running, (own.store.root, own.project, work), own.reporter, handlers)
            if status := running.wait():
                raise BuildctlError(
                    f"the {self.engine.name} container ended with status {status}",
                    detail=log.read_text(errors="replace").strip()[-2000:],
                    remedy="it was killed, most likely for lack of memory: try fewer --jobs"
                    if status == 137
                    else "",
                )
