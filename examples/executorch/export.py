"""Export single layers for XNNPACK, in each of the precisions that KleidiAI serves."""

import argparse
import warnings
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from executorch.exir import to_edge_transform_and_lower
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, quantize_
from torchao.quantization.granularity import PerGroup
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


class BatchMatmul(torch.nn.Module):
    """A product of two batches of matrices."""

    def forward(self, left, right):
        return torch.bmm(left, right)


def fully_connected():
    """Return a linear layer and its inputs."""
    return torch.nn.Sequential(torch.nn.Linear(256, 256)), (torch.randn(16, 256),)


def convolution(size):
    """Return a function that makes a convolution with this kernel size, and its inputs."""
    return lambda: (torch.nn.Conv2d(16, 32, size, padding=size // 2), (torch.randn(1, 16, 16, 16),))


def batch_matmul():
    """Return a batch matmul and its inputs."""
    return BatchMatmul(), (torch.randn(4, 64, 64), torch.randn(4, 64, 64))


def f32(model, inputs):
    """Leave a model in float32."""
    return model, inputs


def f16(model, inputs):
    """Convert a model and its inputs to float16."""
    return model.half(), tuple(tensor.half() for tensor in inputs)


def per_channel(**settings):
    """Return a function that quantizes a model by channel, calibrated on its inputs."""

    def quantize(model, inputs):
        quantizer = XNNPACKQuantizer().set_global(
            get_symmetric_quantization_config(is_per_channel=True, **settings)
        )
        observed = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
        observed(*inputs)
        return convert_pt2e(observed), inputs

    return quantize


def per_block(model, inputs):
    """Quantize a model to int4 weights in blocks of 32, with dynamic int8 activations."""
    quantize_(
        model,
        Int8DynamicActivationIntxWeightConfig(
            weight_dtype=torch.int4, weight_granularity=PerGroup(32)
        ),
    )
    return model, inputs


MODELS = {
    "fc_f32": (fully_connected, f32),
    "fc_f16": (fully_connected, f16),
    "fc_qs8": (fully_connected, per_channel()),
    "fc_qd8": (fully_connected, per_channel(is_dynamic=True)),
    "fc_qc4w": (fully_connected, per_channel(is_dynamic=True, weight_qmin=-8, weight_qmax=7)),
    "fc_qb4w": (fully_connected, per_block),
    "conv2d_1x1_f32": (convolution(1), f32),
    "conv2d_3x3_f32": (convolution(3), f32),
    "conv2d_3x3_f16": (convolution(3), f16),
    "conv2d_3x3_qs8": (convolution(3), per_channel()),
    "bmm_f32": (batch_matmul, f32),
    "bmm_f16": (batch_matmul, f16),
}


def export(name):
    """Return the content of a model's .pte file."""
    torch.manual_seed(0)
    make, convert = MODELS[name]
    model, inputs = make()
    model, inputs = convert(model.eval(), inputs)
    lowered = to_edge_transform_and_lower(
        torch.export.export(model, inputs), partitioner=[XnnpackPartitioner()]
    )
    return lowered.to_executorch().buffer


def main():
    """Export the models that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(MODELS)}"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("models"), help="the folder to write to (default: models)"
    )
    arguments = parser.parse_args()
    unknown = set(arguments.names) - set(MODELS)
    if unknown:
        parser.error(f"no model is called {min(unknown)}; choose from {', '.join(MODELS)}")
    warnings.simplefilter("ignore", FutureWarning)  # torch warns about its own code
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or MODELS:
        path = arguments.out / f"{name}.pte"
        path.write_bytes(export(name))
        print(path)


if __name__ == "__main__":
    main()
