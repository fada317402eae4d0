"""Continue a text with DistilGPT2, whose key-value cache stays on the device.

    pip install '.[onnx]' huggingface_hub safetensors 'tokenizers>=1.0'
    python examples/generate_text.py ["A text to continue"] [--tokens 20] [--four-bits]

`export` writes the graph out from the hub's weights, with ONNX Runtime's operators for attention
and for 4-bit products.
"""

import argparse

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import gles_backend as gb

REPOSITORY = "distilbert/distilgpt2"
LAYERS, HEADS, DEPTH, BLOCK = 6, 12, 64, 32
CACHE = [f"{kind}{layer}" for layer in range(LAYERS) for kind in ("keys", "values")]


def export(weights, four_bits=False):
    nodes, constants = [], []

    def add(op, *inputs, outputs=(), **attributes):
        names = [x if isinstance(x, str) else constant(x) for x in inputs]
        nodes.append(helper.make_node(op, names, outputs or [f"{op}{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(array):
        constants.append(numpy_helper.from_array(np.asarray(array), f"constant{len(constants)}"))
        return constants[-1].name

    def product(x, matrix):
        if not four_bits:
            return add("MatMul", x, matrix)
        inner, columns = matrix.shape
        blocks = matrix.T.reshape(columns, -1, BLOCK)
        scales = np.take_along_axis(blocks, abs(blocks).argmax(2, keepdims=True), 2) / -8
        codes = (np.rint(blocks / scales) + 8).clip(0, 15).astype("uint8")
        packed = codes[..., ::2] | codes[..., 1::2] << 4
        sizes = {"K": inner, "N": columns, "bits": 4, "block_size": BLOCK}
        return add("MatMulNBits", x, packed, scales[..., 0], domain="com.microsoft", **sizes)

    def linear(x, name):
        return add("Add", product(x, weights[f"{name}.weight"]), weights[f"{name}.bias"])

    def norm(x, name):
        return add("LayerNormalization", x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    table, positions = weights["transformer.wte.weight"], weights["transformer.wpe.weight"]
    x = add("Add", add("Gather", table, "tokens"), add("Gather", positions, "places"))
    for layer in range(LAYERS):
        block, cache = f"transformer.h.{layer}", CACHE[2 * layer : 2 * layer + 2]
        parts = [f"{kind}{layer}" for kind in "qkv"]
        joined = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn")
        add("Split", joined, outputs=parts, axis=2, num_outputs=3)
        y = add(
            "MultiHeadAttention",
            *(*parts, "", "", "", *cache),
            outputs=[f"attended{layer}", *(f"new_{name}" for name in cache)],
            domain="com.microsoft",
            num_heads=HEADS,
            unidirectional=1,
        )
        x = add("Add", linear(y, f"{block}.attn.c_proj"), x)
        y = add("Gelu", linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc"), approximate="tanh")
        x = add("Add", linear(y, f"{block}.mlp.c_proj"), x)
    last = norm(add("Gather", x, -1, axis=1), "transformer.ln_f")
    add("ArgMax", product(last, table.T), outputs=["next"], axis=1)

    def ports(integers, floats):
        shapes = [(name, TensorProto.INT64, [1, None]) for name in integers]
        shapes += [(name, TensorProto.FLOAT, [1, HEADS, None, DEPTH]) for name in floats]
        return [helper.make_tensor_value_info(*port) for port in shapes]

    ends = ports(["tokens", "places"], CACHE), ports(["next"], [f"new_{name}" for name in CACHE])
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "distilgpt2", *ends, constants)
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def generate(run, prompt, count):
    """The likeliest next token, again and again. `run` is a session's `run` or `run_on_device`."""
    tokens, start = np.int64([prompt]), 0
    cache = [np.zeros((1, HEADS, 0, DEPTH), "float32")] * len(CACHE)
    for _ in range(count):
        places = np.arange(start, start := start + tokens.shape[1])[None]
        feeds = {"tokens": tokens, "places": places, **dict(zip(CACHE, cache, strict=True))}
        tokens, *cache = run(None, feeds)
        yield tokens.item()


if __name__ == "__main__":
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description="Continue a text with DistilGPT2.")
    parser.add_argument("text", nargs="?", default="The best thing about a small computer is")
    parser.add_argument("--tokens", type=int, default=20, help="how many to add")
    parser.add_argument("--four-bits", action="store_true", help="quantize the products' weights")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    model = export(load_file(hf_hub_download(REPOSITORY, "model.safetensors")), options.four_bits)
    prompt = list(tokenizer.encode(options.text).ids)
    made = list(generate(gb.onnx.Session(model).run_on_device, prompt, options.tokens))
    print(tokenizer.decode(prompt + made))
