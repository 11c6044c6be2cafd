"""Write twice.pte, a model that calls the custom operator, and its output for an input of ones."""

from pathlib import Path

import numpy
import torch
from executorch.exir import EdgeCompileConfig, to_edge

# ExecuTorch calls the variant that is given its output. PyTorch traces the other one.
library = torch.library.Library("example", "DEF")
library.define("twice(Tensor input) -> Tensor")
library.define("twice.out(Tensor input, *, Tensor(a!) out) -> Tensor(a!)")
library.impl("twice", lambda values: 2 * values, "CompositeExplicitAutograd")


class Twice(torch.nn.Module):
    """A model that is only the custom operator."""

    def forward(self, values):
        return torch.ops.example.twice(values)


ones = torch.ones(1, 4)
exported = torch.export.export(Twice(), (ones,))
edge = to_edge(exported, compile_config=EdgeCompileConfig(_check_ir_validity=False))
Path("twice.pte").write_bytes(edge.to_executorch().buffer)
numpy.save("twice.out0.npy", Twice()(ones).numpy())
