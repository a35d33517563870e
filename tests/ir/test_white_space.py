"""White space and comments may stand between any two tokens. MLIR's own parser is the peer."""

import random
import re
from pathlib import Path

import pytest

from tinyiree import Error, parse
from tinyiree.ir.parser import parse_each

TESTS = Path(__file__).parent.parent
FORMS = [TESTS / "ir/texts/stablehlo_forms.mlir", TESTS / "ir/texts/rare_forms.mlir"]
PROGRAMS = [
    *FORMS,
    TESTS / "ir/texts/other_dialects.mlir",
    *(TESTS / "cases/incidents").glob("[cfs]*.mlir"),
]

# MLIR's tokens. In a shape, each size and each x is one.
TOKEN = re.compile(
    r"""//.*|@?"(?:[^"\\]|\\.)*"|\{-\#|\#-\}|->|[%^\#!@][\w.$-]+|\d+(?=x(?:\d+x)*[a-z]+[\d<])"""
    r"""|(?<=\d)x(?=\w)|0x\w+|\d+(?:\.\d*(?:[eE][-+]?\d+)?)?|[A-Za-z_][\w.$]*|\S"""
)
SPACES = [" ", "\t", "\n", " \r\n  ", "// 1 plain\n"]
COMMENTS = ['// > %a, "<{(\n', " // ) } ] = - func.func @f\r\n"]


def spread(text, seed):
    """The same tokens with other gaps. Seed 0 leaves as few as can be."""
    choose, pieces, previous, depth = random.Random(seed).choice, [], " ", 0
    for found in TOKEN.finditer(text):
        if (token := found[0]).startswith("//"):
            continue
        # MLIR finds the end of a dialect's `#name<...>` by its brackets, comments or not.
        opens = token == "<" and previous[0] in "#!"
        if not seed:
            would_merge = re.match(r"[\w.$%]", previous[-1]) and re.match(r"[\w.$-]", token)
            pieces.append(" " if would_merge and text[found.start() - 1] in " \n" else "")
        elif not opens:
            pieces.append(choose(SPACES if depth else SPACES + COMMENTS))
        depth += 1 if opens or (depth and token == "<") else -1 if depth and token == ">" else 0
        pieces.append(previous := token)
    return "".join(pieces)


def tokens(text):
    return [token for token in TOKEN.findall(text) if not token.startswith("//")]


def peer(text, **options):
    mlir = pytest.importorskip("jax.interpreters.mlir")
    with mlir.make_ir_context() as context:
        context.allow_unregistered_dialects = True
        printed = mlir.ir.Module.parse(text).operation.get_asm(**options)
    # JAX may reuse a context, in which MLIR numbers a resource whose name it has met before.
    return re.sub(r"\bweights[_\d]+", "weights", printed)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_gaps_change_nothing(path):
    text = path.read_text(encoding="utf-8")
    for seed in range(6):
        assert str(parse(spread(text, seed))) == str(parse(text))


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("path", FORMS, ids=lambda path: path.stem)
def test_mlir_reads_the_same_gaps(path, generic):
    text = peer(path.read_text("utf-8"), print_generic_op_form=generic, enable_debug_info=True)
    for seed in range(4):
        assert tokens(peer(spread(text, seed))) == tokens(peer(text))
        assert str(parse(spread(text, seed))) == str(parse(text))


def test_a_faulty_function_is_found_among_gaps():
    text = """func.func private @hidden() { scf.for } loc("a") func.func @good() { return }
      func.func @bad() attributes {a.b} { scf.for } loc(fused["b"])"""
    for seed in range(6):
        found = parse_each(spread(text, seed))
        assert {name: isinstance(found[name], Error) for name in found} == {
            "good": False,
            "bad": True,
        }


@pytest.mark.parametrize("type", ["tensor<2 3xf32>", "tensor<2//\n3xf32>", "tensor<2xf3 2>"])
def test_a_gap_inside_a_number_makes_two(type):
    with pytest.raises(Error, match=r"malformed shape|unknown element type"):
        parse(f"func.func @main(%x: {type}) {{ return }}")
