"""These tiny models are in real formats, with weights that are set so that the output is known.

Their layers have small random weights. So the kernels do real work, and an overflow or a NaN
would spoil the output, but the embeddings decide it.
"""

import struct

import numpy as np

_GGUF_TYPES = {int: 4, np.int32: 5, float: 6, bool: 7, str: 8, list: 9}
_UNKNOWN, _CONTROL, _BYTE = np.int32([2, 3, 6])
_GGUF_ALIGNMENT = 32
_FLOAT32, _FLOAT16, _Q8_0 = 0, 1, 8
_END_OF_TEXT = 50256


def llama_that_counts():
    """Give a GGUF model with 8-bit weights, which follows each byte with the next one."""
    width = 288
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    metadata = {
        "general.architecture": "llama",
        "llama.context_length": 256,
        "llama.embedding_length": width,
        "llama.feed_forward_length": width,
        "llama.block_count": 1,
        "llama.attention.head_count": 9,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [_UNKNOWN, _CONTROL, _CONTROL, *[_BYTE] * 256],
        "tokenizer.ggml.add_space_prefix": False,
    }
    embedding = np.eye(len(tokens), width)
    tensors = {"token_embd": embedding, "output": np.roll(embedding, 1, axis=0)}
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[name] = np.ones(width)
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = _noise(width, width)

    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        head += _gguf(key) + _gguf(_GGUF_TYPES[type(value)]) + _gguf(value)
    body = b""
    for name, values in tensors.items():
        kind, data = _FLOAT32, values.astype("<f4").tobytes()
        if values.ndim == 2:
            kind, data = _Q8_0, _quantized(values)
        head += _gguf(f"{name}.weight")
        head += struct.pack(
            f"<I{values.ndim}QIQ", values.ndim, *values.shape[::-1], kind, len(body)
        )
        body += _aligned(data)
    return _aligned(head) + body


def whisper_that_says(words):
    """Give a model in whisper.cpp's format, which hears these words in any sound."""
    vocabulary, context, width, mels, frequencies = 51864, 64, 64, 80, 201
    embedding = np.zeros((vocabulary, width))
    positions = np.zeros((context, width))
    for place, token in enumerate([*range(len(words)), _END_OF_TEXT]):
        embedding[token, place] = 4
        # The first position holds the token that starts a transcript.
        positions[place + 1, place] = 40
    tensors = {
        "encoder.positional_embedding": _noise(context, width),
        "encoder.conv1.weight": _noise(width, mels, 3),
        "encoder.conv1.bias": _noise(width, 1),
        "encoder.conv2.weight": _noise(width, width, 3),
        "encoder.conv2.bias": _noise(width, 1),
        "decoder.positional_embedding": positions,
        "decoder.token_embedding.weight": embedding,
    }
    norms = ["encoder.ln_post", "decoder.ln"]
    layers = {}
    for block in ("encoder.blocks.0", "decoder.blocks.0"):
        norms.append(f"{block}.mlp_ln")
        layers[f"{block}.mlp.0"] = _noise(4 * width, width)
        layers[f"{block}.mlp.2"] = _noise(width, 4 * width)
    for attention in (
        "encoder.blocks.0.attn",
        "decoder.blocks.0.attn",
        "decoder.blocks.0.cross_attn",
    ):
        norms.append(f"{attention}_ln")
        tensors[f"{attention}.key.weight"] = _noise(width, width)
        for part in ("query", "value", "out"):
            layers[f"{attention}.{part}"] = _noise(width, width)
    for name, weight in (layers | dict.fromkeys(norms, np.ones(width))).items():
        tensors[f"{name}.weight"] = weight
        tensors[f"{name}.bias"] = _noise(len(weight))

    one_layer = (context, width, 1, 1)
    model = b"lmgg" + _integers(vocabulary, *one_layer, *one_layer, mels, _FLOAT16)
    model += _integers(mels, frequencies) + np.eye(mels, frequencies, dtype="<f4").tobytes()
    # The decoder looks up the space, which it must not begin with.
    model += _integers(len(words) + 1)
    for word in [*words, " "]:
        model += _integers(len(word)) + word.encode()
    for name, values in tensors.items():
        kind, number = _FLOAT32, "<f4"
        if name.endswith(".weight") and values.ndim > 1:
            kind, number = _FLOAT16, "<f2"
        model += _integers(values.ndim, len(name), kind, *values.shape[::-1]) + name.encode()
        model += values.astype(number).tobytes()
    return model


def _noise(*shape):
    return np.random.default_rng(1).normal(scale=0.002, size=shape)


def _integers(*values):
    return struct.pack(f"<{len(values)}i", *values)


def _gguf(value):
    if isinstance(value, str):
        return struct.pack("<Q", len(value)) + value.encode()
    if isinstance(value, list):
        head = struct.pack("<IQ", _GGUF_TYPES[type(value[0])], len(value))
        return head + b"".join(map(_gguf, value))
    return struct.pack({int: "<I", np.int32: "<i", float: "<f", bool: "?"}[type(value)], value)


def _aligned(data):
    return data + bytes(-len(data) % _GGUF_ALIGNMENT)


def _quantized(values):
    """Give blocks of 32 signed bytes, each after its scale."""
    scale = np.abs(values).max() / 127
    blocks = np.zeros(values.size // 32, dtype=[("scale", "<f2"), ("values", "i1", 32)])
    blocks["scale"] = scale
    blocks["values"] = np.round(values / scale).reshape(-1, 32)
    return blocks.tobytes()
