"""Ranks sentences by how near they are in meaning to a question, with all-MiniLM-L6-v2 in ONNX.

pip install -e ".[onnx]" tokenizers huggingface_hub
python examples/rank_sentences.py ["a question" "a sentence" "another" ...]

The first run downloads 90 MB.
"""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tinyiree
from tinyiree.program import Program

NAME = "Xenova/all-MiniLM-L6-v2"
LONGEST = 256  # tokens; the model was not trained on more
LENGTH_STEP = 16  # each new length is a compile, so lengths are rounded up to a multiple of this

QUESTION = "How does a compiler make a program run faster?"
SENTENCES = [
    "The cat slept in the sun all afternoon.",
    "Fusing two loops saves a trip through memory, so the code takes less time.",
    "Knead the dough, and let it rise overnight.",
    "An optimizer rewrites source code into machine instructions that execute more quickly.",
    "She ran faster than anyone else in the race, although she had hurt her ankle the week before.",
]


def load() -> tuple[Tokenizer, Program]:
    tokenizer = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))
    tokenizer.enable_truncation(LONGEST)
    tokenizer.enable_padding(pad_to_multiple_of=LENGTH_STEP)
    # The file leaves the batch and the length open, so nothing is compiled until the first call.
    return tokenizer, tinyiree.compile(Path(hf_hub_download(NAME, "onnx/model.onnx")))


def embed(tokenizer: Tokenizer, model: Program, sentence: str) -> np.ndarray:
    """The mean of the tokens' vectors, scaled to length 1."""
    tokens = tokenizer.encode(sentence)
    ids, mask, kinds = np.array([[tokens.ids], [tokens.attention_mask], [tokens.type_ids]], "i8")
    mean = model(ids, mask, kinds)[mask == 1].mean(axis=0)
    return mean / np.linalg.norm(mean)


def rank(question: str, sentences: list[str]) -> list[tuple[float, str]]:
    """Each sentence with its cosine to the question, the nearest first."""
    tokenizer, model = load()
    wanted = embed(tokenizer, model, question)
    scores = [float(wanted @ embed(tokenizer, model, each)) for each in sentences]
    return sorted(zip(scores, sentences), reverse=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Prints the sentences, the nearest first.")
    parser.add_argument("question", nargs="?", default=QUESTION)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    options = parser.parse_args()
    print(options.question)
    for score, sentence in rank(options.question, options.sentences):
        print(f"{score:6.3f}  {sentence}")
