"""The examples on real weights. They download 500 MB, and run if TINYIREE_TEST_DOWNLOADS=1."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(
    os.environ.get("TINYIREE_TEST_DOWNLOADS") != "1", reason="set TINYIREE_TEST_DOWNLOADS=1"
)


def example(name, *needs):
    for module in "torch", *needs:
        pytest.importorskip(module)
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def test_resnet18_matches_pytorch_and_says_cat(capsys):
    example("resnet18", "huggingface_hub", "safetensors", "skimage")["main"]()
    best, *_, difference = capsys.readouterr().out.splitlines()
    assert best.endswith(" cat")
    assert float(difference.split()[-1]) < 1e-4


def test_distilgpt2_decodes_as_transformers_does():
    script = example("distilgpt2", "transformers")
    tokenizer = script["AutoTokenizer"].from_pretrained(script["NAME"])
    model = script["AutoModelForCausalLM"].from_pretrained(script["NAME"])
    program = script["compile_model"](model)
    for prompt in (
        "A compiler is a program that",
        "Once upon a time, there",
        "The capital of France",
    ):
        inputs = tokenizer(prompt, return_tensors="pt")
        expected = model.generate(**inputs, max_new_tokens=20, do_sample=False)[0].tolist()
        assert len(expected) == inputs.input_ids.numel() + 20
        assert script["generate"](program, tokenizer.encode(prompt)) == expected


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
