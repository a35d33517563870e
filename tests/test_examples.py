"""The examples on real weights. They download 400 MB, and run if TINYIREE_TEST_DOWNLOADS=1."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.skipif(
    os.environ.get("TINYIREE_TEST_DOWNLOADS") != "1", reason="set TINYIREE_TEST_DOWNLOADS=1"
)


def example(name, *needs):
    for module in "torch", *needs:
        pytest.importorskip(module)
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_resnet18_matches_pytorch_and_says_cat(capsys):
    example("resnet18", "huggingface_hub", "safetensors", "skimage")["main"]()
    best, *_, difference = capsys.readouterr().out.splitlines()
    assert best.endswith(" cat")
    assert float(difference.split()[-1]) < 1e-4


@pytest.mark.slow
def test_chat_decodes_as_transformers_does_in_f32(monkeypatch):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    monkeypatch.syspath_prepend(EXAMPLES)
    chat = example("chat")
    tokenizer = chat["Tokenizer"].from_file(chat["hf_hub_download"](chat["NAME"], "tokenizer.json"))
    template = transformers.AutoTokenizer.from_pretrained(chat["NAME"]).apply_chat_template
    theirs = transformers.AutoModelForCausalLM.from_pretrained(chat["NAME"], dtype=torch.float32)
    ours = chat["Model"]("bf16", cache=512)
    long = "Summarize this. " + "A compiler turns a program into another that means the same. " * 12
    for question in "Why is the sky blue?", "Write a poem about the sea.", long:
        prompt = chat["turn"](tokenizer, question, True)
        messages = [{"role": "user", "content": question}]
        assert prompt == template(messages, add_generation_prompt=True, return_dict=False)
        wanted = theirs.generate(torch.tensor([prompt]), max_new_tokens=32, do_sample=False)
        wanted, ours.filled = wanted[0, len(prompt) :].tolist(), 0
        assert list(ours.generate(prompt, 32)) == [x for x in wanted if x != ours.end_of_turn]


@pytest.mark.slow
def test_chat_holds_a_conversation_in_four_bits():
    for module in "huggingface_hub", "safetensors", "tokenizers":
        pytest.importorskip(module)
    command = [sys.executable, EXAMPLES / "chat.py", "--weights=int4", "--cache=256", "--tokens=24"]
    questions = "What is the capital of France?\n\nAnd of Italy?\n" + "too long " * 200
    done = subprocess.run(command, input=questions, capture_output=True, text=True)
    assert "Paris" in done.stdout and "Rome" in done.stdout
    assert done.returncode == 1 and "Try a larger --cache" in done.stderr


def test_sentences_are_ranked_as_by_onnx_runtime_without_pytorch_or_jax():
    for module in "onnx", "tokenizers", "huggingface_hub":
        pytest.importorskip(module)
    onnxruntime = pytest.importorskip("onnxruntime")
    file = str(Path(__file__).parents[1] / "examples" / "rank_sentences.py")
    code = f"""
import runpy, sys
sys.modules.update(torch=None, jax=None)
runpy.run_path({file!r}, run_name="__main__")"""
    _, *lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert "optimizer" in lines[0] and "Fusing" in lines[1]

    script = runpy.run_path(file)
    tokenizer = script["Tokenizer"].from_file(
        script["hf_hub_download"](script["NAME"], "tokenizer.json")
    )
    tokenizer.no_padding()
    session = onnxruntime.InferenceSession(
        script["hf_hub_download"](script["NAME"], "onnx/model.onnx")
    )

    def vector(text):
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    assert len(lines) == len(script["SENTENCES"])
    for score, sentence in (line.split(maxsplit=1) for line in lines):
        assert abs(float(score) - vector(script["QUESTION"]) @ vector(sentence)) < 6e-4
