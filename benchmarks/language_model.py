"""Races examples/chat.py against llama.cpp on SmolLM2-135M, for each type of weights.

pip install -e ".[examples]" gguf llama-cpp-python   # pip builds the latter for this CPU
python benchmarks/language_model.py [--text FILE] [bf16 int8 int4]

Each engine runs alone, in a new process, in each of the rounds, and its best median counts.

    prompt      tokens a second, reading 128 tokens into an empty cache
    decode      tokens a second for the 64 after those, one at a time
    memory      the peak of resident memory while decoding, in MB (Linux only)
    perplexity  of the first 2,048 tokens of --text, in pieces of 256
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT, REPLY, REPEATS = 128, 64, 4
PIECE, PIECES = 256, 8
GGUF_TYPES = {"bf16": "F16", "int8": "Q8_0", "int4": "Q4_0"}


def write_gguf(path: Path, weight_type: str) -> None:
    """The same weights for llama.cpp. As in ours, the table of tokens has at least eight bits."""
    import gguf
    import ml_dtypes  # noqa: F401 (it teaches NumPy bf16)
    from safetensors.numpy import load_file

    config = json.loads(Path(hf_hub_download(NAME, "config.json")).read_bytes())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")  # both engines are given tokens
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    features = config["hidden_size"] // config["num_attention_heads"]
    for name, weights in load_file(hf_hub_download(NAME, "model.safetensors")).items():
        weights, kind = weights.astype(np.float32), GGUF_TYPES[weight_type]
        if "q_proj" in name or "k_proj" in name:  # llama.cpp turns neighbours, and not halves
            halves = weights.reshape(-1, 2, features // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        kind = (
            "F32"
            if weights.ndim == 1
            else "Q8_0"
            if (kind, "embed" in name) == ("Q4_0", True)
            else kind
        )
        type = gguf.GGMLQuantizationType[kind]
        writer.add_tensor(
            names.get_name(name, [".weight"]), gguf.quantize(weights, type), raw_dtype=type
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaCpp:
    """With the interface of `chat.Model`."""

    def __init__(self, file: str, cache: int, threads: int) -> None:
        import llama_cpp

        self.library, self.filled = llama_cpp, 0
        llama_cpp.llama_backend_init()
        self.model = llama_cpp.llama_model_load_from_file(
            file.encode(), llama_cpp.llama_model_default_params()
        )
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch = cache, threads, threads
        self.context = llama_cpp.llama_init_from_model(self.model, settings)
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(
            llama_cpp.llama_model_get_vocab(self.model)
        )

    def read(self, tokens: Sequence[int]) -> np.ndarray:
        library = self.library
        if not self.filled:
            library.llama_memory_clear(library.llama_get_memory(self.context), False)
        array = (library.llama_token * len(tokens))(*tokens)
        if library.llama_decode(self.context, library.llama_batch_get_one(array, len(tokens))):
            raise RuntimeError("llama.cpp failed to decode")
        self.filled += len(tokens)
        return np.ctypeslib.as_array(
            library.llama_get_logits_ith(self.context, -1), [self.vocabulary]
        )


def speeds(model: LlamaCpp) -> dict[str, float]:
    prompt = np.random.default_rng(0).integers(100, 20_000, PROMPT).tolist()
    reading, decoding = [], []
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts anew
    for _ in range(REPEATS):
        model.filled, tokens = 0, prompt
        for times in reading, *[decoding] * REPLY:
            start = time.perf_counter()
            tokens = [int(model.read(tokens).argmax())]
            times.append(time.perf_counter() - start)
    figures = {
        "prompt": PROMPT / statistics.median(reading),
        "decode": 1 / statistics.median(decoding),
    }
    if sys.platform == "linux":
        peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
        figures["memory"] = int(peak) * 1024 / 1e6
    return figures


def perplexity(model: LlamaCpp, text: str) -> float:
    from tokenizers import Tokenizer

    tokens = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json")).encode(text).ids
    losses = []
    for start in range(0, min(len(tokens), PIECE * PIECES), PIECE):
        model.filled, piece = 0, tokens[start : start + PIECE]
        for token, following in zip(piece, piece[1:]):  # noqa: RUF007
            logits = model.read([token]).astype(np.float64)
            losses.append(np.logaddexp.reduce(logits) - logits[following])
    return float(np.exp(np.mean(losses)))


def work(engine: str, source: str, cache: str, threads: str, text: str = "") -> None:
    """Runs in a process of its own, and prints its figures."""
    if engine == "tinyiree":
        import chat

        model = chat.Model(source, int(cache), int(threads))
    else:
        model = LlamaCpp(source, int(cache), int(threads))
    figures = speeds(model)
    if text:
        figures["perplexity"] = perplexity(model, Path(text).read_text(encoding="utf-8"))
    print(json.dumps(figures))


def ask(*arguments: object) -> dict[str, float]:
    command = [sys.executable, __file__, "--work", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("types", nargs="*", metavar="TYPE", default=list(GGUF_TYPES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cache", type=int, default=2048)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--text", type=Path, help="also find the perplexity of this file")
    options = parser.parse_args()
    if unknown := set(options.types) - set(GGUF_TYPES):
        parser.error(f"there are no weights of type {min(unknown)}")

    for weight_type in options.types:
        with tempfile.TemporaryDirectory() as folder:
            write_gguf(file := Path(folder, "model.gguf"), weight_type)
            sources = {"tinyiree": weight_type, "llama.cpp": file}
            rounds: dict[str, list[dict[str, float]]] = {engine: [] for engine in sources}
            for number in range(options.rounds):
                text = [options.text] if options.text and not number else []
                for engine, source in sources.items():
                    rounds[engine].append(
                        ask(engine, source, options.cache, options.threads, *text)
                    )
        for engine, figures in rounds.items():
            best = {name: max(each.get(name, 0) for each in figures) for name in figures[0]}
            print(
                f"{weight_type:6}{engine:11}",
                *(f"{name} {x:<8.4g}" for name, x in best.items()),
                flush=True,
            )


if __name__ == "__main__":
    work(*sys.argv[2:]) if sys.argv[1:2] == ["--work"] else main()
