"""Lower an image network for Qualcomm's NPU in int8 and fp16, with cycles for each operator."""

import argparse
import copy
import importlib.util
import os
import sys
from pathlib import Path


def use_libraries_of_wheel():
    """Make ExecuTorch take Qualcomm's libraries from the onnxruntime-qnn wheel."""
    if "QNN_SDK_ROOT" in os.environ:
        return
    wheel = importlib.util.find_spec("onnxruntime_qnn")
    if wheel is None:
        sys.exit("install onnxruntime-qnn as docs/qnn.md shows, or set QNN_SDK_ROOT")
    # Were QNN_SDK_ROOT unset, ExecuTorch would download a whole SDK.
    variables = {"QNN_SDK_ROOT": "", "LD_LIBRARY_PATH": str(Path(wheel.origin).parent)}
    # The loader reads LD_LIBRARY_PATH only when a program starts.
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | variables)


def export(model, inputs, precision, soc, stem):
    """Lower one network in one precision. The saved output is that of the float network."""
    import networks
    import torch
    from executorch.backends.qualcomm.quantizer.quantizer import QnnQuantizer
    from executorch.backends.qualcomm.serialization.qc_schema import QcomChipset
    from executorch.backends.qualcomm.utils import utils as qnn
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    output = model(*inputs)
    chip = QcomChipset[soc]
    if precision == "int8":
        graph = torch.export.export(model, inputs).module()
        observed = prepare_pt2e(graph, QnnQuantizer(soc_model=chip))
        observed(*inputs)  # Calibrate a model of your own on many real inputs.
        model = convert_pt2e(observed)
    options = qnn.generate_htp_compiler_spec(use_fp16=precision == "fp16")
    specs = qnn.generate_qnn_executorch_compiler_spec(chip, options, profile_level=2)
    lowered = qnn.to_edge_transform_and_lower_to_qnn(model, inputs, specs, generate_etrecord=True)
    networks.save(stem, lowered.to_executorch(), inputs, output)


def main():
    """Export the network that the command line names, in both precisions."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=["small", "resnet18"])
    parser.add_argument("--soc", default="SM8650", help="default: SM8650")
    parser.add_argument("--out", type=Path, default=Path("models"), help="default: models")
    arguments = parser.parse_args()
    use_libraries_of_wheel()
    import networks
    import torch

    torch.manual_seed(0)
    model, inputs = getattr(networks, arguments.network)()
    for precision in ("int8", "fp16"):
        stem = arguments.out / f"{arguments.network}_qnn_{precision}"
        export(copy.deepcopy(model), inputs, precision, arguments.soc, stem)


if __name__ == "__main__":
    main()
