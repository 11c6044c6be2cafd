"""Export pretrained networks for XNNPACK, each with an ETRecord, an input and PyTorch's output."""

import argparse
from pathlib import Path

import networks
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from export import f32, per_channel

MODELS = {
    "resnet18": (networks.resnet18, f32),
    "resnet18_int8": (networks.resnet18, per_channel()),
    "minilm": (networks.minilm, f32),
    "distilgpt2": (networks.distilgpt2, f32),
}


def export(name, folder):
    """Lower one of the models. The saved output is that of the float network."""
    torch.manual_seed(0)
    load, convert = MODELS[name]
    model, inputs = load()
    output = model(*inputs)
    model, inputs = convert(model, inputs)
    lowered = to_edge_transform_and_lower(
        torch.export.export(model, inputs),
        partitioner=[XnnpackPartitioner()],
        generate_etrecord=True,
    )
    networks.save(folder / name, lowered.to_executorch(), inputs, output)


def main():
    """Export the models that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=MODELS)
    parser.add_argument("--out", type=Path, default=Path("models"), help="default: models")
    arguments = parser.parse_args()
    for name in arguments.names:
        export(name, arguments.out)


if __name__ == "__main__":
    main()
