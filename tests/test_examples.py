"""The examples on real weights. They download 400 MB, and run if TINYIREE_TEST_DOWNLOADS=1."""

import os
import runpy
from pathlib import Path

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
