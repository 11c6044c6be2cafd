"""Networks to export, each with example inputs. The pretrained ones come from Hugging Face."""

import numpy
import torch
from torch import nn


class ResidualBlock(nn.Module):
    """Two convolutions and the shortcut round them."""

    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, features):
        inner = self.bn1(self.conv1(features)).relu()
        return (self.bn2(self.conv2(inner)) + self.downsample(features)).relu()


class ResNet18(nn.Module):
    """ResNet-18 with the layer names of its published weights. It needs no torchvision."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = nn.Sequential(ResidualBlock(64, 64), ResidualBlock(64, 64))
        self.layer2 = nn.Sequential(ResidualBlock(64, 128), ResidualBlock(128, 128))
        self.layer3 = nn.Sequential(ResidualBlock(128, 256), ResidualBlock(256, 256))
        self.layer4 = nn.Sequential(ResidualBlock(256, 512), ResidualBlock(512, 512))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Linear(512, 1000)

    def forward(self, image):
        features = self.maxpool(self.bn1(self.conv1(image)).relu())
        features = self.layer4(self.layer3(self.layer2(self.layer1(features))))
        return self.fc(self.avgpool(features).flatten(1))


class FirstOutput(nn.Module):
    """A transformers model that takes tokens and gives one plain tensor."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens)[0]


def small():
    """Return a small image classifier with random weights, which needs no download."""
    layers = nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(128, 10)).eval(), (torch.randn(1, 3, 8, 8),)


def resnet18():
    """Return ResNet-18 with its ImageNet weights, and a blurred random image."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    model = ResNet18()
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    model.load_state_dict(load_file(weights))
    image = nn.functional.interpolate(torch.randn(1, 3, 14, 14), size=224, mode="bilinear")
    return model.eval(), (image,)


def minilm():
    """Return the sentence encoder MiniLM, and the tokens of one sentence."""
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = AutoModel.from_pretrained(name)
    encoded = AutoTokenizer.from_pretrained(name)("A bundle runs from wherever it is unpacked.")
    return FirstOutput(model).eval(), (torch.tensor([encoded.input_ids]),)


def distilgpt2():
    """Return the language model distilgpt2, and a prompt of five tokens."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    model = AutoModelForCausalLM.from_pretrained(name, use_cache=False)
    encoded = AutoTokenizer.from_pretrained(name)("The capital of France is")
    return FirstOutput(model).eval(), (torch.tensor([encoded.input_ids]),)


def save(stem, program, inputs, output):
    """Write a lowered program, its ETRecord, its inputs and PyTorch's output."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".pte").write_bytes(program.buffer)
    program.get_etrecord().save(stem.with_suffix(".etrecord"))
    for index, tensor in enumerate(inputs):
        numpy.save(f"{stem}.in{index}.npy", tensor.numpy())
    numpy.save(f"{stem}.out0.npy", output.detach().numpy())
    print(stem.with_suffix(".pte"))
