"""Assignment 12: a small back end."""

import numpy as np

from tinyiree.course.assignments.backend import support as s

PRELUDE = """
def load(buffer, offset, mask):
    offset, mask = np.broadcast_arrays(offset, mask)
    return np.where(mask, buffer[np.where(mask, offset, 0)], buffer.dtype.type(0))

def store(buffer, offset, value, mask):
    offset, value, mask = np.broadcast_arrays(offset, value, mask)
    buffer[offset[mask]] = value[mask]
"""
FORMULAS = {
    "rows": "np.arange({0})[:, None]",
    "lanes": "np.arange({0})[None, :]",
    "full": "np.broadcast_to({2}, ({0}, {1}))",
    "fma": "{0} * {1} + {2}",
    "inside": "({1} <= {0}) & ({0} <= {2})",
}
FOLDS = {"+": "np.sum", "maximum": "np.max", "minimum": "np.min"}


def print_numpy(kernel):
    given = [buffer for buffer in kernel.buffers if not buffer.scratch]
    lines = [f"{b.name} = {b.name}.view(np.{b.dtype})" for b in given]
    lines += [f"{b.name} = np.empty({b.size}, np.{b.dtype})" for b in kernel.buffers if b.scratch]
    header = f"def kernel(workgroup, {', '.join(buffer.name for buffer in given)}):"
    return "\n".join([PRELUDE, header, *indented([*lines, *statements(kernel.body)])])


def indented(lines):
    return [f"    {line}" for line in lines] or ["    pass"]


def statements(body):
    for statement in body:
        match statement:
            case s.Compute(target, function, operands):
                yield f"{target.name} = {formula(target, function, operands)}"
            case s.Load(target, buffer, offset):
                yield f"{target.name} = load({buffer.name}, {text(offset)}, {mask(offset)})"
            case s.Store(buffer, offset, value):
                yield f"store({buffer.name}, {text(offset)}, {text(value)}, {mask(offset)})"
            case s.Assign(accumulator, value):
                yield f"{accumulator.name} = {text(value)}"
            case s.Loop(counter, start, stops, inner):
                stop = f"min([{', '.join(map(text, stops))}])"
                yield f"for {counter.name} in range({text(start)}, {stop}):"
                yield from indented(statements(inner))
            case s.IfEqual(index, number, inner):
                yield f"if {text(index)} == {number}:"
                yield from indented(statements(inner))


def formula(target, function, operands):
    if function == "fold":
        return f"{FOLDS[operands[0]]}({text(operands[1])})"
    texts = [text(each) for each in operands]
    if function == "convert":
        return f"np.asarray({texts[0]}).astype(np.{target.dtype})"
    if function in FORMULAS:
        return FORMULAS[function].format(*texts)
    if function.isidentifier():
        return f"np.{function}({', '.join(texts)})"
    return f" {function} ".join(texts) if len(texts) > 1 else f"{function}{texts[0]}"


def text(x):
    match x:
        case s.Register() | s.Variable():
            return x.name
        case s.Constant():
            return (
                f"np.{x.dtype}(float('{x.number}'))"
                if x.dtype.kind == "f"
                else f"np.{x.dtype}({x.number})"
            )
        case s.Index():
            terms = [f"{factor} * {text(atom)}" for atom, factor in x.terms]
            return f"({' + '.join([*terms, str(x.constant)])})"
        case s.Quotient():
            return f"({text(x.of)} // {x.divisor})"
        case s.Remainder():
            return f"({text(x.of)} % {x.divisor})"
        case s.Within():
            return text(x.of)
    return repr(x)


def mask(offset):
    guards = [atom for atom in offset.atoms() if isinstance(atom, s.Within)]
    tests = [f"({g.low} <= {text(g.of)}) & ({text(g.of)} <= {g.high})" for g in guards]
    return " & ".join(tests) or "True"


def run_graph(graph, arguments, kernels):
    results = [np.empty(each.shape, each.dtype) for each in graph.results]
    arena = np.zeros(graph.arena_bytes, np.uint8)
    arrays = {"argument": arguments, "result": results, "constant": graph.constants}

    def memory(place):
        if place.kind == "arena":
            return arena[place.number : place.number + place.nbytes]
        return arrays[place.kind][place.number].reshape(-1).view(np.uint8)

    def run(steps):
        for step in steps:
            match step:
                case s.Run(tasks):
                    for task in tasks:
                        for workgroup in range(task.workgroups):
                            kernels[task.kernel](workgroup, *map(memory, task.places))
                case s.While(condition, flag, body):
                    run(condition)
                    while memory(flag)[0]:
                        run(body + condition)
                case s.Case(index, branches):
                    number = memory(index).view(np.int32)[0]
                    run(branches[number if 0 <= number < len(branches) else -1])

    run(graph.steps)
    return results
