import numpy as np
import pytest

import tinyiree
from tinyiree.ir import rewrite

TEXT = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = stablehlo.abs %x : tensor<4xf32>
  %b = stablehlo.tanh %a : tensor<4xf32>
  %c = stablehlo.add %b, %b : tensor<4xf32>
  return %c : tensor<4xf32>
}
"""


@pytest.mark.parametrize("changed", [None, "stablehlo.abs", "stablehlo.tanh"])
def test_a_rule_sees_the_same_counts_whatever_it_replaced_before(changed):
    counts = []

    def rule(op, builder):
        counts.append((builder.use_count(op.operands[0]), builder.use_count(op.result)))
        return builder.op("negate", op.operands[0]) if op.name == changed else None

    tinyiree.parse(rewrite(tinyiree.parse(TEXT), rule))
    assert counts == [(1, 1), (1, 2), (2, 1)]


def test_the_builder_takes_numpy_integers_where_it_takes_lists():
    def build(numbers):
        def rule(op, builder):
            if op.name == "stablehlo.abs":
                x = builder.reshape(op.operands[0], numbers([2, 2]))
                x = builder.pad(x, numbers([1, 0]), numbers([0, 1]), numbers([0, 1]))
                x = builder.transpose(x, numbers([1, 0]))
                x = builder.slice(x, numbers([0, 1]), numbers([4, 2]))
                x = builder.broadcast(x, numbers([1, 4, 1]), numbers([1, 2]))
                return builder.reshape(x, numbers([4]))

        return tinyiree.parse(rewrite(tinyiree.parse(TEXT), rule))

    assert str(build(np.array)) == str(build(list))
    assert tinyiree.compile(build(np.array), device="python")([0, 0, 0, 0]).tolist() == [0] * 4


FORK = """
func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = stablehlo.abs %x : tensor<4xf32>
  %b = stablehlo.tanh %a : tensor<4xf32>
  %c = stablehlo.multiply %b, %b : tensor<4xf32>
  %d = "stablehlo.case"(%n) ({
    %e = stablehlo.sine %b : tensor<4xf32>
    stablehlo.return %e : tensor<4xf32>
  }) : (tensor<i32>) -> tensor<4xf32>
  %f = stablehlo.cosine %b : tensor<4xf32>
  %g = stablehlo.add %c, %d : tensor<4xf32>
  %h = stablehlo.subtract %g, %f : tensor<4xf32>
  return %h, %b : tensor<4xf32>, tensor<4xf32>
}
"""
X = np.float32([-2, -1, 0.5, 3])


def run(module):
    return tinyiree.interpret(tinyiree.parse(str(module)), X, 0)[0]


def negating(name, rule):
    """`rule`, after the op `name` has been replaced, so that all that follows it is stale."""
    return lambda op, b: b.op("negate", op.operands[0]) if op.name == name else rule(op, b)


@pytest.mark.parametrize("changed", [None, "stablehlo.abs", "stablehlo.tanh"])
def test_users_are_the_same_whatever_was_replaced_before(changed):
    module, seen = tinyiree.parse(FORK), {}
    stale = module["main"].body.results[1]

    def rule(op, builder):
        if op.name in ("stablehlo.multiply", "stablehlo.sine", "stablehlo.cosine"):
            for ahead in False, True:
                users = builder.users(stale, ahead=ahead)
                assert op in users and builder.original(op) in module.walk()
                assert {user.operands[0] for user in users} == {builder.current(stale)}
                seen[op.result.name, ahead] = "".join(user.result.name for user in users)

    tinyiree.parse(rewrite(module, negating(changed, rule)))
    assert [seen[name, False] for name in "cef"] == ["cef"] * 3
    assert [seen[name, True] for name in "cef"] == ["cf", "e", "f"]


@pytest.mark.parametrize("repeat", [False, True])
def test_a_value_from_before_stands_for_its_replacement(repeat):
    module, kept = tinyiree.parse(FORK), []
    b = module["main"].body.results[1]

    def rule(op, builder):
        if op.name == "stablehlo.multiply":  # one that a rule was shown, and one that it built
            kept.extend([op.result, builder.op("maximum", *op.operands)])
            return kept[-1]
        if op.name == "stablehlo.subtract":
            return builder.op("minimum", builder.op("divide", *kept), b)

    after = rewrite(module, negating("stablehlo.abs", rule), repeat=repeat)
    assert np.allclose(run(after), np.tanh(-X))


def test_an_op_that_is_part_of_its_replacement_keeps_its_value():
    def rule(op, builder):
        if op.name == "stablehlo.tanh":
            return builder.op("negate", *builder.insert(op))
        if op.name == "stablehlo.subtract":
            negation = op.operands[1].producer.operands[0].producer
            return builder.op("multiply", negation.operands[0], 2)

    assert np.allclose(run(rewrite(tinyiree.parse(FORK), rule)), 2 * np.tanh(abs(X)))


@pytest.mark.parametrize("changed", [None, "stablehlo.abs"])
def test_a_later_op_that_is_replaced_is_not_offered(changed):
    offered = []

    def rule(op, builder):
        offered.append(op.name)
        if op.name == "stablehlo.multiply":
            twice = builder.op("add", *op.operands)
            builder.replace(builder.users(op.operands[0], ahead=True)[1], twice)
            assert builder.users(op.operands[0], ahead=True) == [op]
            return twice  # which renames it, and so makes it stale

    after = rewrite(tinyiree.parse(FORK), negating(changed, rule))
    assert "stablehlo.cosine" not in offered
    assert np.allclose(run(after), np.sin(np.tanh(-X if changed else abs(X))), atol=1e-6)


def test_users_include_an_earlier_op_that_was_replaced():
    text = """func.func @main(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
      %a = stablehlo.abs %x : tensor<4xf32>
      %b = stablehlo.sine %x : tensor<4xf32>
      %c = stablehlo.cosine %x : tensor<4xf32>
      return %a, %b, %c : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
    }"""
    counts = []

    def rule(op, builder):
        counts.append(len(builder.users(op.operands[0])))
        return builder.op("negate", op.operands[0]) if op.name == "stablehlo.abs" else None

    after = rewrite(tinyiree.parse(text), rule)
    assert counts == [3, 3, 3]
    assert (tinyiree.interpret(after, X)[0] == -X).all()
