"""Chats with SmolLM2, a language model of 135 million weights. The model is in `llama.py`.

pip install -e ".[examples]"
python examples/chat.py                                 # a conversation; Ctrl-D ends it
python examples/chat.py --weights int8 "Why is the sky blue?"
"""

import argparse
import ctypes
import gc
import json
import platform
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from llama import WEIGHT_TYPES, Matrix, build, stored_as
from safetensors import safe_open
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import tinyiree

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
CHUNK = 128  # tokens of a prompt that are read at once
FEWEST_IN_A_CHUNK = 8  # fewer are read sooner one by one


def load(weight_type: str) -> dict[str, Matrix | np.ndarray]:
    with safe_open(hf_hub_download(NAME, "model.safetensors"), "numpy") as file:
        names = file.keys()
        return {name: stored_as(weight_type, name, file.get_tensor(name)) for name in names}


def release_memory() -> None:
    """The program has its own copy of the weights. Linux's allocator would hold on to ours."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Model:
    """The compiled model, and how many tokens its cache holds."""

    def __init__(
        self, weight_type: str = "bf16", cache: int = 2048, workers: int | None = None
    ) -> None:
        config = json.loads(Path(hf_hub_download(NAME, "config.json")).read_bytes())
        self.program = tinyiree.compile(
            build(config, load(weight_type), cache, CHUNK), workers=workers
        )
        release_memory()
        self.cache, self.filled, self.end_of_turn = cache, 0, config["eos_token_id"]

    def read(self, tokens: Sequence[int]) -> np.ndarray:
        """Adds tokens to the cache, and returns the logits of the next one."""
        if not 0 < len(tokens) <= self.cache - self.filled:
            room = self.cache - self.filled
            raise ValueError(f"{len(tokens)} more tokens do not fit: the cache has room for {room}")
        while tokens:
            # A chunk is padded. Its extra rows in the cache are masked until they are overwritten.
            in_a_chunk = len(tokens) >= FEWEST_IN_A_CHUNK and self.filled + CHUNK <= self.cache
            name, size = ("prefill", CHUNK) if in_a_chunk else ("decode", 1)
            now, tokens = tokens[:size], tokens[size:]
            arguments = [*now, *[0] * (size - len(now))], self.filled, len(now) - 1
            logits = self.program[name](*(np.array(each, np.int32) for each in arguments))
            self.filled += len(now)
        return logits[0]

    def generate(self, prompt: Sequence[int], most: int) -> Iterator[int]:
        """The likeliest token each time, until the turn ends or the cache is full."""
        logits = self.read(prompt)
        for _ in range(min(most, self.cache - self.filled)):
            if (token := int(logits.argmax())) == self.end_of_turn:
                return
            yield token
            logits = self.read([token])


def turn(tokenizer: Tokenizer, question: str, is_first: bool) -> list[int]:
    """A question in the form that the model was trained on. Markers in the question stay text."""
    start, end = ([tokenizer.token_to_id(each)] for each in ("<|im_start|>", "<|im_end|>"))
    tokenizer.encode_special_tokens = True

    def text(words: str) -> list[int]:
        return tokenizer.encode(words).ids

    before = start + text(f"system\n{SYSTEM}") if is_first else []
    asking = start + text(f"user\n{question}") + end + text("\n")
    return before + end + text("\n") + asking + start + text("assistant\n")


def questions() -> Iterator[str]:
    try:
        while True:
            yield input("> ")
    except EOFError:
        print()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("question", nargs="*", help="without one, it asks you")
    parser.add_argument("--weights", choices=WEIGHT_TYPES, default="bf16")
    parser.add_argument("--cache", type=int, default=2048, help="tokens in a conversation (2048)")
    parser.add_argument("--tokens", type=int, default=256, help="the most in a reply (256)")
    options = parser.parse_args()
    if not CHUNK <= options.cache <= 8192:
        parser.error(f"--cache must be from {CHUNK} to 8192, the longest text that the model knows")

    tokenizer = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))
    model = Model(options.weights, options.cache)
    for question in filter(
        str.strip, [" ".join(options.question)] if options.question else questions()
    ):
        prompt, times = turn(tokenizer, question, not model.filled), []
        stream = DecodeStream(skip_special_tokens=True)
        try:
            for token in model.generate(prompt, options.tokens):
                times.append(time.perf_counter())
                print(stream.step(tokenizer, token) or "", end="", flush=True)
        except ValueError as error:
            sys.exit(f"{error}. Try a larger --cache")
        except KeyboardInterrupt:
            pass  # it ends this reply only
        print()
        if len(times) > 1:
            print(
                f"[{(len(times) - 1) / (times[-1] - times[0]):.0f} tokens a second]",
                file=sys.stderr,
            )


if __name__ == "__main__":
    main()
