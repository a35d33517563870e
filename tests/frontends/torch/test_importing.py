"""`from_torch`. Expected values come from PyTorch."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest

import tinyiree

torch = pytest.importorskip("torch")
nn = torch.nn

X = torch.tensor([[1.0, -2.0, 3.0], [-4.0, 5.0, 6.0]])


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def test_weights_are_constants_and_training_mode_may_not_matter():
    model = nn.Sequential(nn.Linear(3, 4), nn.ReLU())
    program = tinyiree.compile(tinyiree.from_torch(model, X.numpy()))
    np.testing.assert_allclose(program(2 * X), model(2 * X).detach(), rtol=1e-5, atol=1e-6)


def test_one_example_for_several_arguments_nested_and_unused():
    model = Lambda(lambda pair, unused: {"difference": pair[0] - pair[1], "second": pair[1]})
    difference, second = tinyiree.interpret(tinyiree.from_torch(model, (X, X), X), X, 3 * X, X)
    np.testing.assert_array_equal(difference, -2 * X)
    np.testing.assert_array_equal(second, 3 * X)


def test_ops_point_at_the_layer_and_the_users_line():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.block = nn.Sequential(nn.Linear(3, 3), nn.ReLU())

        def forward(self, x):
            y = self.block(x)
            return y.tanh()

    places = {op.name: op.location for op in tinyiree.from_torch(Model(), X).walk()}
    product, relu, tanh = (places[f"stablehlo.{n}"] for n in ("dot_general", "maximum", "tanh"))
    assert product.source_line.strip() == relu.source_line.strip() == "y = self.block(x)"
    assert (product.name, relu.name) == ("block.0 (Linear)", "block.1 (ReLU)")
    assert (tanh.source_line.strip(), tanh.name) == ("return y.tanh()", "")
    assert str(product) == f"{__file__}:{product.line}:13 in block.0 (Linear)"


def test_a_model_from_a_library_points_at_the_line_that_imports_it():
    module = tinyiree.from_torch(nn.TransformerEncoderLayer(3, 1, 4).eval(), X)
    places = {op.location for op in module.walk()}
    assert {place.source_line.split()[0] for place in places} == {"module"}
    assert {"self_attn (MultiheadAttention)", "norm2 (LayerNorm)"} < {each.name for each in places}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Dropout(), r"random numbers.*model\.eval\(\)"),
        (lambda: nn.LSTM(3, 3, 2, dropout=0.5), r"random numbers.*model\.eval\(\)"),
        (lambda: lambda x: x + torch.rand(3), r"random numbers in aten\.rand\S*\n"),
        (lambda: lambda x: x.add_(1), "changes its argument"),
        (lambda: lambda x: x if x.sum() > 0 else -x, r"(?s)torch\.cond.*x\.sum\(\) > 0"),
        (lambda: lambda x: x[x > 0], "shape of .* depends on the values"),
        (lambda: lambda x: x.index_put([x > 0], torch.ones(4)), "mask"),
        (lambda: lambda x: x[:, [3]], r"(?s)index 3 is out of range.*x\[:, \[3\]\]"),
        (lambda: lambda x: x.to(torch.float8_e5m2), "no tensors of torch.float8_e5m2"),
        (lambda: lambda x: x[0].as_strided([4], [1]), "outside the tensor"),
        (lambda: lambda x: (x + 1, "text"), "only tensors"),
        (lambda: nn.Linear(5, 5), "torch.export failed with RuntimeError"),
        (lambda: "model.pt", "takes a torch.nn.Module"),
    ],
)
def test_what_cannot_be_imported(make, message):
    with pytest.raises(tinyiree.Error, match=message):
        tinyiree.from_torch(make(), X)
    assert X[0, 0] == 1


def test_one_error_lists_every_missing_op_with_its_line():
    def model(x):
        y = torch.igamma(x, x)
        return torch.linalg.eigvals(y @ y.T)

    with pytest.raises(tinyiree.UnsupportedError) as caught:
        tinyiree.from_torch(model, X)
    assert re.search(r"no rule for aten.igamma.default, aten._?linalg_eig", caught.value.message)
    lines = re.findall(r"is at .*test_importing.py:(\d+)", caught.value.note)
    assert list(map(int, lines)) == [model.__code__.co_firstlineno + n for n in (1, 2)]


def test_an_option_that_a_rule_does_not_take_is_refused(monkeypatch):
    from tinyiree.frontends.torch.ops import RULES

    forgetful = replace(RULES["add.Tensor"], function=lambda x, y: x + y, arity=2)
    monkeypatch.setitem(RULES, "add.Tensor", forgetful)
    with pytest.raises(tinyiree.UnsupportedError, match=r"add.Tensor: its option alpha=2"):
        tinyiree.from_torch(lambda x: torch.add(x, x, alpha=2), X)


def test_keyword_arguments_follow_the_others_in_the_order_given():
    def model(a, b, c, scale=1):
        return a - scale * b / c, None, 7

    module = tinyiree.from_torch(model, X, c=X, scale=2, b=X, check=True)
    result, number = tinyiree.interpret(module, X, 4 * X, 8 * X)
    np.testing.assert_array_equal(result, X - 4)
    assert number == 7


def test_an_exported_program_is_specialized_to_the_arguments():
    model = nn.Sequential(nn.Linear(3, 2), nn.Flatten(0))
    exported = torch.export.export(model, (X,), dynamic_shapes=[{0: torch.export.Dim("batch")}])
    for args, x in ((), X), ((X.repeat(3, 1),), X.repeat(3, 1)):
        result = tinyiree.interpret(tinyiree.from_torch(exported, *args, check=True), x)
        np.testing.assert_allclose(result, model(x).detach(), rtol=1e-5, atol=1e-6)
    with pytest.raises(tinyiree.Error):
        tinyiree.from_torch(exported, X.T)


def test_bf16_tensors_that_require_gradients():
    model, x = nn.Linear(3, 4).bfloat16(), X.bfloat16().requires_grad_()
    result = tinyiree.compile(tinyiree.from_torch(model, x, check=True))(x)
    assert result.dtype.name == "bfloat16"
    np.testing.assert_allclose(result.astype("f"), model(x).detach().float(), rtol=2**-7)


def test_the_module_keeps_its_own_weights():
    layer = nn.Linear(3, 4)
    expected, module = layer(X).detach(), tinyiree.from_torch(lambda x: layer(x), X)
    nn.init.zeros_(layer.weight)
    np.testing.assert_allclose(tinyiree.interpret(module, X), expected, rtol=1e-5, atol=1e-6)


def test_buffers_that_change_become_state(tmp_path):
    model = nn.Sequential(nn.BatchNorm1d(3))
    program = tinyiree.compile(tinyiree.from_torch(model, X, check=True))
    assert model[0].num_batches_tracked == 0
    for x in X, X * X:
        np.testing.assert_allclose(program(x), model(x).detach(), rtol=1e-5, atol=1e-5)
    program.save(tmp_path / "model.tiree")
    state = tinyiree.load(tmp_path / "model.tiree").state
    assert state.keys() == dict(model.named_buffers()).keys()
    for name, buffer in model.named_buffers():
        np.testing.assert_allclose(state[name], buffer, rtol=1e-6)


def test_a_function_names_the_models_that_it_calls():
    net = nn.Sequential(nn.BatchNorm1d(3))
    module, state = tinyiree.from_torch(lambda x: net(x) + 1, X), {}
    assert {op.location.name for op in module.walk()} == {"net.0 (BatchNorm1d)", ""}
    tinyiree.interpret(module, X, state=state)
    assert (state["net.0.num_batches_tracked"], net[0].num_batches_tracked) == (1, 0)


@pytest.mark.slow
def test_a_hugging_face_model_says_what_to_pass():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=2)
    model, tokens = transformers.GPT2LMHeadModel(config).eval(), torch.tensor([[1, 2]])
    with pytest.raises(tinyiree.UnsupportedError, match=r"test_importing.*Pass use_cache=False"):
        tinyiree.from_torch(model, tokens)
    logits = tinyiree.interpret(tinyiree.from_torch(model, tokens, use_cache=False), tokens)
    np.testing.assert_allclose(logits, model(tokens).logits.detach(), atol=1e-6)


def test_cond_and_while_loop():
    from torch._higher_order_ops.while_loop import while_loop

    def model(x, limit):
        def step(i, total):
            row = i.item()
            torch._check(row >= 0)
            torch._check(row < 2)
            return i + 1, total + x[row]

        _, total = while_loop(lambda i, _: i < limit, step, (torch.tensor(0), torch.zeros(3)))
        return torch.cond(total.sum() > 5, lambda y: y.sin(), lambda y: y * x[0], (total,))

    program = tinyiree.compile(tinyiree.from_torch(model, X, torch.tensor(1)))
    np.testing.assert_allclose(program(X, 1), X[0] * X[0])
    np.testing.assert_allclose(program(X, 2), X.sum(0).sin(), rtol=1e-6)


def test_a_number_that_is_known_only_at_run_time():
    def model(x, i):
        number = i.item()
        torch._check(number < 0)  # torch 2.9 must know which end an index counts from
        torch._check(number >= -3)
        return x[:, number] * (number % 3), x > number

    results = tinyiree.interpret(tinyiree.from_torch(model, X, torch.tensor(-2), check=True), X, -1)
    assert [each.tolist() for each in results] == [x.tolist() for x in model(X, torch.tensor(-1))]


def test_a_check_names_the_first_node_that_differs(monkeypatch):
    from tinyiree.frontends.torch.ops import RULES

    def model(x):
        y = x.abs() % 2
        return (x % 3 + y).exp()

    like_c = replace(RULES["remainder.Scalar"], function=lambda x, y: x % y)
    monkeypatch.setitem(RULES, "remainder.Scalar", like_c)
    message = r"(?s)at remainder_1, .* element \[0, 1\] is -2.0, but should be 1.0.*x % 3"
    with pytest.raises(tinyiree.Error, match=message):
        tinyiree.from_torch(model, X, check=True)


def test_a_check_notices_what_the_export_did_not_record():
    counter = itertools.count()
    with pytest.raises(tinyiree.Error, match=r"result 0 of what torch.export recorded"):
        tinyiree.from_torch(lambda x: x + next(counter), X, check=True)


def test_an_argument_that_is_no_tensor_is_fixed():
    module = tinyiree.from_torch(Lambda(lambda n, x, nothing: n * x), 3, X, None)
    np.testing.assert_array_equal(tinyiree.interpret(module, X), 3 * X)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_every_kind_of_weight(dtype):
    model = Lambda(lambda x: torch.cat([model.learned, model.buffer, model.plain, x]).float())
    model.learned, model.plain = nn.Parameter((2 * X).to(dtype)), (3 * X).to(dtype)
    model.register_buffer("buffer", (4 * X).to(dtype), persistent=False)
    result = tinyiree.interpret(tinyiree.from_torch(model, X), X)
    np.testing.assert_array_equal(result, torch.cat([2 * X, 4 * X, 3 * X, X]))
