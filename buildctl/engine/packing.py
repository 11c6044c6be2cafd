"""Adding the record of a build to its staged files, and writing the archive."""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from buildctl.bundle import archive, sbom
from buildctl.bundle.manifest import FORMAT, Component, File, Manifest
from buildctl.core import digests, files
from buildctl.engine.plan import Plan
from buildctl.engine.results import Outcome, Result
from buildctl.engine.staging import Staged
from buildctl.inputs import trees
from buildctl.recipe.layout import CARRIED, SBOM, is_payload
from buildctl.store.context import Context


class Packer:
    """Made before the build, so that it has its copies of the local inputs before the user edits them again."""

    def __init__(
        self,
        context: Context,
        plan: Plan,
        step_id: str,
        done: Mapping[str, Result],
        scratch: Path,
        path: Path,
    ) -> None:
        self.context, self.plan, self.step_id, self.done, self.path = (
            context,
            plan,
            step_id,
            done,
            path,
        )
        self.started = time.time()
        self.steps = {each: plan.steps[each] for each in plan.closure([step_id], tools=True)}
        self.carried = scratch / CARRIED
        self.carried.mkdir()
        for digest in {
            local.digest
            for step in self.steps.values()
            for local in step.local.values()
            if local.carried
        }:
            self._carry(plan.supplies.trees[digest], self.carried / digest)

    def pack(self, staged: Staged, isolation: str) -> Outcome:
        step, tree = self.steps[self.step_id], staged.tree
        components = list(staged.components)
        for each in step.needs:
            recipe, result = self.steps[each].recipe, self.done[each]
            components.append(
                Component(
                    recipe.name, "recipe", recipe.version, recipe.license, result.outcome.sha256
                )
            )
            components += archive.read_manifest(result.archive).components
        components = list(dict.fromkeys(components))
        files.remove(tree / CARRIED)
        self.carried.rename(tree / CARRIED)
        described = archive.describe(tree)
        payload = {name: file for name, file in described.items() if is_payload(name)}
        files.write(tree / SBOM, content := sbom.document(step, components, payload))
        manifest = Manifest(
            format=FORMAT,
            name=step.recipe.name,
            version=step.recipe.version,
            platform=step.platform.name,
            build=step,
            dependencies={
                each: other for each, other in self.steps.items() if each != self.step_id
            },
            components=components,
            restricted=staged.restricted,
            files=described | {SBOM: File(digests.of_bytes(content), len(content))},
        )
        archive.pack(tree, manifest, self.path)
        return Outcome(
            sha256=digests.of_file(self.path),
            payload=manifest.payload_digest,
            components=staged.components,
            warnings=staged.warnings,
            isolation=isolation,
            started=self.started,
            finished=time.time(),
        )

    def _carry(self, tree: trees.Tree, path: Path) -> None:
        trees.copy(self.context, tree, path)
        if tree.is_file:
            path.chmod(0o644)
        # An archive lists files only.
        if empty := sorted(name for name, entry in tree.entries.items() if entry == "d:"):
            files.write(path.with_suffix(".empty"), os.fsencode("\0".join(empty)))
