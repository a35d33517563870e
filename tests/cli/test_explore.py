import base64
import gzip
import json
import re
from pathlib import Path


def data_of(file):
    packed = re.search(r'id="data"[^>]*>([^<]*)', Path(file).read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def test_the_page_is_named_after_the_program(tinyiree):
    result = tinyiree("explore m.mlir")
    assert result.exit_code == 0 and "m.html" in result.stdout
    assert data_of("m.html")["kernels"][0]["name"] == "multiply_2x2"


def test_inputs_give_values(tinyiree):
    tinyiree("explore m.mlir --function=scale --input='2x2xf32=1 2 3 4' --input=f32=3 -o p.html")
    for stage in data_of("p.html")["stages"]:
        assert ["3, 6, 9, 12"] in stage["numbers"].values()


def test_a_failing_pass_still_gives_a_page(tinyiree):
    Path("broken.py").write_text("def broken(module):\n    return None\n")
    result = tinyiree("explore m.mlir --insert-after inline=broken.py:broken")
    assert result.exit_code == 1 and "the pass broken broke the IR" in result.stderr
    assert data_of("m.html")["failure"]["name"] == "broken"


def test_a_loop_is_not_run_on_made_up_arguments(tinyiree):
    endless = """func.func @main(%x: tensor<i1>) -> tensor<i1> {
      %r = stablehlo.while(%y = %x) : tensor<i1>
      cond {
        %not = stablehlo.not %y : tensor<i1>
        %go = stablehlo.or %y, %not : tensor<i1>
        stablehlo.return %go : tensor<i1>
      } do {
        stablehlo.return %y : tensor<i1>
      }
      return %r : tensor<i1>
    }"""
    assert tinyiree("explore -", endless).exit_code == 0
    assert "needs arguments" in data_of("stdin.html")["pictures"]["timeline"]["missing"]


def test_the_program_is_never_overwritten(tinyiree, programs):
    result = tinyiree("explore m.mlir -o ./m.mlir")
    assert result.exit_code == 1 and "would overwrite" in result.stderr
    assert Path("m.mlir").read_text() == programs


def test_a_saved_program_names_its_page_and_is_not_overwritten(tinyiree):
    tinyiree("compile --sample=softmax -o saved.tiree")
    assert "would overwrite" in tinyiree("explore saved.tiree -o saved.tiree").stderr
    assert "wrote saved.html" in tinyiree("explore saved.tiree").stdout


def test_a_folder_that_is_not_there(tinyiree):
    result = tinyiree("explore m.mlir -o missing/page.html")
    assert result.exit_code == 1 and "cannot write" in result.stderr


def test_compare_puts_the_baseline_on_the_left(tinyiree):
    result = tinyiree("explore m.mlir --without=simplify --compare=default")
    assert result.exit_code == 0 and "bytes moved" in result.stdout
    assert data_of("m.html")["comparison"]["labels"] == ["default", "without simplify"]
    assert tinyiree("explore m.mlir --target=wasm --compare=neon").exit_code == 0
    assert data_of("m.html")["comparison"]["labels"] == ["neon", "wasm"]
