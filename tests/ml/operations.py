"""Each project does one real piece of work under qemu, whose right result is known."""

import json
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests import support
from tests.ml import models

PROGRAMS = Path(__file__).with_name("programs")


@dataclass
class Built:
    """This is a project's bundle, with the command line that has built it."""

    cli: support.Cli
    name: str
    bundle: Path

    def run(self, *command, on="qemu"):
        """Run a program of the bundle, and give what it prints."""
        return self.cli("run", self.bundle, "--on", on, "--", *command).stdout

    def write(self, name, content):
        support.write(self.cli.cwd, {name: content})

    def use(self, *arguments, **more_keys):
        """Build our program for this library in a recipe that `needs` it, and run that."""
        folder = shutil.copytree(PROGRAMS, self.cli.cwd / "use")
        recipe = {"schema": 1, "name": "use", "version": 1, "sources": {"use": {"path": "."}}}
        recipe["needs"] = [f"../{self.name}"]
        recipe["cmake"] = {"defines": {"LIBRARY": self.name}}
        (folder / "recipe.yaml").write_text(json.dumps(recipe | more_keys))
        bundle = self.cli.build("use", "--arch", "aarch64")["path"]
        return Built(self.cli, "use", bundle).run("bin/use", *arguments)


def sentences(words, count):
    chance = random.Random(1)
    return [" ".join(chance.choices(words.split(), k=6)) for _ in range(count)]


def cpuinfo(built):
    assert "Int8 dot product: no" in built.run("bin/isa-info", on="qemu:cortex-a53")
    assert "Int8 dot product: yes" in built.run("bin/isa-info", on="qemu:neoverse-n1")


def fasttext(built):
    lines = [f"__label__fruit {text}\n" for text in sentences("apple pear plum fig", 100)]
    lines += [f"__label__tool {text}\n" for text in sentences("saw drill file axe", 100)]
    random.Random(1).shuffle(lines)
    built.write("train.txt", "".join(lines))
    built.write("ask.txt", "drill axe\nplum pear\n")
    built.run("bin/fasttext", "supervised", "-input", "train.txt", "-output", "model", "-thread", 1)
    labels = built.run("bin/fasttext", "predict", "model.bin", "ask.txt")
    assert labels.split() == ["__label__tool", "__label__fruit"]


def kaldi_native_fbank(built):
    # Of 23 mel bins between 20 Hz and 8 kHz, the eighth has its centre nearest to 1 kHz.
    assert built.use() == "98 frames, loudest in bin 7\n"


def lightgbm(built):
    built.write("train.csv", "".join(f"{int(x >= 100)},{x},{x % 7}\n" for x in range(200)))
    built.write("ask.csv", "0,20,6\n0,180,5\n")
    train = ("task=train", "data=train.csv", "objective=binary", "output_model=model.txt")
    predict = ("task=predict", "data=ask.csv", "input_model=model.txt", "output_result=answers.txt")
    built.run("bin/lightgbm", *train, "num_threads=2")
    built.run("bin/lightgbm", *predict)
    low, high = map(float, (built.cli.cwd / "answers.txt").read_text().split())
    assert low < 0.01 and high > 0.99


def llama_cpp(built):
    built.write("model.gguf", models.llama_that_counts())
    arguments = ("--model", "model.gguf", "--prompt", "abc", "--predict", 8, "--temp", 0)
    assert "abcdefghijk" in built.run("bin/llama-cli", *arguments, "--threads", 1)


def ncnn(built):
    # Each value is the sum of nine neighbours in a picture that counts from 0 to 15.
    assert built.use().split() == ["45", "54", "81", "90"]


def onnx(built):
    # ONNX's package file looks for protobuf's headers beside the protoc that built it.
    printed = built.use(packages={"conda": ["libprotobuf ==3.21.12"]})
    assert printed == "the product is 2 by 5\n"


def ruy(built):
    assert built.use().split() == ["19", "22", "43", "50"]


def sentencepiece(built):
    built.write("train.txt", "\n".join(sentences("apple pear plum fig saw drill file axe", 200)))
    built.write("ask.txt", "plum drill\n")
    options = ("--model_prefix=model", "--model_type=bpe", "--vocab_size=50")
    built.run("bin/spm_train", "--input=train.txt", *options, "--hard_vocab_limit=false")
    assert built.run("bin/spm_encode", "--model=model.model", "ask.txt") == "▁plum ▁drill\n"


def whisper_cpp(built):
    built.write("model.bin", models.whisper_that_says([" hello", " arm"]))
    assert built.use("model.bin") == " hello arm\n"


OPERATIONS = {
    "cpuinfo": cpuinfo,
    "fasttext": fasttext,
    "kaldi-native-fbank": kaldi_native_fbank,
    "lightgbm": lightgbm,
    "llama.cpp": llama_cpp,
    "ncnn": ncnn,
    "onnx": onnx,
    "ruy": ruy,
    "sentencepiece": sentencepiece,
    "whisper.cpp": whisper_cpp,
}
