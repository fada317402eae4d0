"""Compare sentences by their embeddings from all-MiniLM-L6-v2.

pip install '.[onnx]' huggingface_hub 'tokenizers>=1.0'
python examples/embed_sentences.py
"""

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

import gles_backend as gb

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "A cat is asleep on the sofa.",
    "The kitten naps on the couch.",
    "Interest rates rose again in the third quarter of the year.",
]

tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
encoded = tokenizer.compile().encode_batch(SENTENCES, padding=Padding())
feeds = {
    "input_ids": np.int64([sentence.ids for sentence in encoded]),
    "attention_mask": np.int64([sentence.attention_mask for sentence in encoded]),
    "token_type_ids": np.int64([sentence.type_ids for sentence in encoded]),
}

model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
(tokens,) = gb.onnx.Session(model).run_on_device(None, feeds)

# A sentence's embedding is the direction of the sum of its tokens.
sums = gb.sum(tokens * feeds["attention_mask"][..., None].astype("float32"), axis=1)
embeddings = sums / gb.sqrt(gb.sum(sums * sums, axis=1, keepdims=True))
for sentence, similarity in zip(SENTENCES, (embeddings @ embeddings[0]).numpy(), strict=True):
    print(f"{similarity:5.2f}  {sentence}")
