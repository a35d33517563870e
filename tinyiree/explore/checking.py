"""Runs self-checking tests, in the interpreter and as compiled kernels.

A test is a public function without arguments. It computes on constants, and states with `check`
ops what must come out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tinyiree.backends import DEFAULT_DEVICE
from tinyiree.compiler import compile
from tinyiree.errors import Error, UnsupportedError
from tinyiree.explore.stateless import without_globals
from tinyiree.interpreter import evaluate, interpret
from tinyiree.ir import Builder, Module, Operation, Region, Value
from tinyiree.ir.dynamic import require_static
from tinyiree.ir.ops.checks import is_check
from tinyiree.ir.parser import parse_each
from tinyiree.ir.rewriting import rewrite_region
from tinyiree.ir.updating import remove_dead_code
from tinyiree.passes.inline import inline
from tinyiree.passes.pipeline import Pipeline

Verdict = Literal["passed", "failed", "unsupported"]


@dataclass(frozen=True)
class Outcome:
    name: str
    stage: str = ""  # the one that raised the error: parser, interpreter or kernels
    error: Error | None = None

    @property
    def verdict(self) -> Verdict:
        if self.error is None:
            return "passed"
        return "unsupported" if isinstance(self.error, UnsupportedError) else "failed"


def run_tests(
    text: str,
    *,
    file: str = "<string>",
    split: bool = False,
    pipeline: Pipeline | None = None,
    device: str = DEFAULT_DEVICE,
) -> Iterator[Outcome]:
    """Judges each test on its own. With `split`, lines of `// -----` separate programs."""
    for program in split_programs(text) if split else [text]:
        try:
            modules = parse_each(program, file=file)
        except Error as error:
            yield Outcome(file, "parser", error)
            continue
        for name, module in modules.items():
            if isinstance(module, Error):
                # A helper that is out of scope counts only through the tests that call it.
                is_helper = re.search(rf"func (public )?@{re.escape(name)}\s*\(\s*%", program)
                if not (is_helper and isinstance(module, UnsupportedError)):
                    yield Outcome(f"@{name}", "parser", module)
            elif not module[name].body.arguments:
                yield _run_test(module, name, pipeline, device)


def split_programs(text: str) -> Iterator[str]:
    """Each part of the text, after enough empty lines to keep its line numbers."""
    lines = 0
    for part in re.split(r"(?m)^[ \t]*// -----.*", text.removeprefix("\ufeff")):
        yield "\n" * lines + part
        lines += part.count("\n")


def _run_test(module: Module, name: str, pipeline: Pipeline | None, device: str) -> Outcome:
    stage = "interpreter"
    try:
        module = require_static(module)
        interpret(module, function=name)
        stage = "kernels"
        module, state = without_globals(module, name)
        _run_compiled(inline(module), name, state, pipeline, device)
        # A user's pass may go wrong only on a constant or a call. So it also gets to see the
        # functions that the test calls as they were written.
        helpers = [function.body for function in module.functions if function.name != name]
        if pipeline and helpers and not any(is_check(op) for h in helpers for op in h.walk()):
            _run_compiled(module, name, state, pipeline, device)
    except Error as error:
        return Outcome(f"@{name}", stage, error)
    return Outcome(f"@{name}")


def _run_compiled(
    module: Module, name: str, state: list[np.ndarray], pipeline: Pipeline | None, device: str
) -> None:
    """Kernels cannot check anything, so they return the values, which are then judged here."""
    function = module[name]
    checks = [op for op in function.body.operations if is_check(op)]
    # An expected constant stays out of the program, where a fault could spoil both sides alike.
    known = {v: v.constant for op in checks for v in op.operands[1:] if v.constant is not None}
    wanted = [v for op in checks for v in op.operands if v is op.operands[0] or v not in known]
    computation = tuple(op for op in function.body.operations if not is_check(op))
    body = Region(function.body.arguments, computation, (*wanted, *function.body.results))
    body, arguments = _without_constants(body)

    helpers = (each for each in module.functions if each is not function)
    program = compile(Module((replace(function, body=body), *helpers)), pipeline, device)
    results = program(*state, *arguments)
    computed = dict(zip(wanted, [results] if len(body.results) == 1 else results))
    for op in checks:
        rest = [known.get(value, computed.get(value)) for value in op.operands[1:]]
        evaluate(op, [computed[op.operands[0]], *map(np.asarray, rest)])


def _without_constants(body: Region) -> tuple[Region, list[np.ndarray]]:
    """The body with an argument for each constant, so that folding cannot answer for kernels."""
    arguments: dict[Value, np.ndarray] = {}

    def hide(op: Operation, builder: Builder) -> Value | None:
        if is_check(op):
            message = "kernels cannot run a check inside a region; return the value, and check that"
            raise UnsupportedError(message)
        if op.name == "stablehlo.iota":  # the only other op that needs no input
            iota = builder.op("iota", type=op.result.type, **op.attributes)
            return builder.op("optimization_barrier", iota)
        if op.name != "stablehlo.constant":
            return None
        argument = builder.value(op.result.type)
        arguments[argument] = op["value"]
        return argument

    body = rewrite_region(remove_dead_code(body), hide)
    return replace(body, arguments=(*body.arguments, *arguments)), list(arguments.values())
