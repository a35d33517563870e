"""`torch.compile(model, backend="tinyiree")`. Expected values come from eager PyTorch."""

import copy
import subprocess
import sys
from functools import partial

import pytest

import tinyiree

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


@pytest.fixture(autouse=True)
def fresh_start():
    torch.compiler.reset()
    torch.manual_seed(0)


def losses(model, batches):
    torch.manual_seed(1)
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
    for x, labels in batches:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        yield loss.item()


@pytest.mark.slow
def test_training_follows_eager_pytorch():
    block = nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Conv2d(4, 4, 3, groups=4), nn.Flatten(), nn.Dropout(0.2), nn.Linear(16, 3)
    eager = nn.Sequential(*block, *head)
    ours = copy.deepcopy(eager)
    batches = [(torch.randn(8, 1, 8, 8), torch.randint(3, [8])) for _ in range(2)] * 10
    expected = list(losses(eager, batches))
    compiled = torch.compile(ours, backend="tinyiree", fullgraph=True)
    assert list(losses(compiled, batches)) == pytest.approx(expected, rel=1e-4)
    assert expected[-1] < expected[0] / 2
    torch.testing.assert_close(ours.state_dict(), eager.state_dict(), rtol=1e-3, atol=1e-4)


def test_batch_sizes_change_in_both_directions():
    layer = nn.Linear(3, 2)

    def model(x):
        return layer(x).tanh().reshape(x.shape[0] * 2) / x.shape[0], x.shape[0] + 1

    compiled = torch.compile(model, backend="tinyiree", options={"device": "python"})
    for size in 2, 5, 7, 2:
        x = torch.randn(size, 3, requires_grad=True)
        ours, theirs = compiled(x), model(x)
        torch.testing.assert_close(ours, theirs)
        gradients = [torch.autograd.grad(y.sum(), [x, layer.weight]) for y, _ in (ours, theirs)]
        torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("dynamic", [False, True])
def test_views_and_changed_arguments_behave_as_in_pytorch(dynamic):
    def model(x):
        y = x.mul_(2) + 1
        return x[1:].T, y.T, y[1], y[:, None].expand(-1, 2, -1)

    x = torch.randn(4, 3).T
    given, expected = x.clone(), model(x)
    options = {"device": "python"}
    results = torch.compile(model, backend="tinyiree", dynamic=dynamic, options=options)(given)
    torch.testing.assert_close((given, *results), (x, *expected), check_stride=True)


def gradients_agree(model, *shapes):
    args = [torch.randn(shape, requires_grad=True) for shape in shapes]
    compiled = torch.compile(model, backend="tinyiree", fullgraph=True)
    ours, theirs = compiled(*args), model(*args)
    seeds = [torch.randn_like(y) for y in theirs]
    gradients = [torch.autograd.grad(y, args, seeds) for y in (ours, theirs)]
    torch.testing.assert_close((ours, gradients[0]), (theirs, gradients[1]), rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_gradients_of_windows():
    def model(x, kernel):
        return [
            F.conv2d(x, kernel, stride=(2, 3), padding=(2, 0), dilation=(1, 2), groups=2),
            F.conv_transpose2d(x, kernel, None, (2, 1), 1, 1, groups=2, dilation=(1, 2)),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
            F.adaptive_avg_pool2d(x, (4, 3)),
        ]

    gradients_agree(model, (2, 4, 6, 8), (4, 2, 3, 2))


def test_gradients_of_attention(interpreted):
    def model(query, key):
        y = F.scaled_dot_product_attention(query, key, key * 2, is_causal=True, enable_gqa=True)
        return [F.layer_norm(y, [8])]

    gradients_agree(model, (1, 4, 5, 8), (1, 2, 5, 8))


@pytest.fixture
def interpreted(monkeypatch):
    """For tests of the way in, which need no kernels."""
    from tinyiree.frontends.torch import backend

    monkeypatch.setattr(backend, "compile", lambda module: partial(tinyiree.interpret, module))


@pytest.mark.parametrize(("training", "norm_first"), [(True, True), (False, True), (False, False)])
def test_a_transformer_layer_with_its_dropout_or_its_fast_path(training, norm_first, interpreted):
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True, norm_first=norm_first)
    x, padding, results = torch.randn(2, 3, 4), torch.tensor([[0, 0, 1], [0, 0, 0]]).bool(), []
    for model in layer.train(training), torch.compile(layer, backend="tinyiree"):
        torch.manual_seed(1)
        with torch.no_grad():
            results.append(model(x, src_key_padding_mask=padding))
    torch.testing.assert_close(*results)


def test_a_view_of_an_argument_follows_it_through_memory(interpreted):
    data = torch.arange(24.0).reshape(8, 3)
    compiled = torch.compile(lambda x: (x[1:].T, x + 1), backend="tinyiree", dynamic=True)
    for start in 1, 5:
        assert compiled(data[start : start + 3])[0].equal(data[start + 1 : start + 3].T)


def test_a_float_that_changes(interpreted):
    compiled = torch.compile(lambda x, rate: x * rate, backend="tinyiree")
    assert [compiled(torch.ones(1), rate).item() for rate in (0.5, 1.5, 2.5)] == [0.5, 1.5, 2.5]


def test_gradients_of_views_that_are_changed_and_of_padding(interpreted):
    def model(x):
        y = x * 2
        y[0].mul_(3)
        return [F.pad(F.pad(y, (1, 2), "circular"), (2, -1, 1, 1), "replicate")]

    gradients_agree(model, (2, 3, 4))


def test_what_is_refused():
    with pytest.raises(tinyiree.UnsupportedError, match=r"(?s)igamma.*lambda x: x\.igamma"):
        torch.compile(lambda x: x.igamma(x), backend="tinyiree")(torch.ones(2))
    with pytest.raises(tinyiree.UnsupportedError, match=r"random numbers of aten.bernoulli"):
        torch.compile(lambda x: x.bernoulli(), backend="tinyiree")(torch.ones(2))
    with pytest.raises(Exception, match="there is no option 'speed'"):
        torch.compile(lambda x: -x, backend="tinyiree", options={"speed": 1})(torch.ones(2))


@pytest.mark.slow
def test_the_name_is_found_without_importing_tinyiree():
    code = "import torch; print(torch.compile(torch.relu, backend='tinyiree')(torch.arange(-1, 2)))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "tensor([0, 0, 1])\n", done.stderr
