"""Prints task graphs as C. There is no scheduler: tasks run in order, each on all the workers.

    void graph_0(context, arguments, results) {
      char *arena = context->arena, *state = context->state;
      for (;;) {
        LAUNCH(in_turn, tinyiree_0_compare, 1, arena + 0, arena + 64);
        if (!*(const char *)(arena + 64)) break;
        LAUNCH(in_parallel, tinyiree_1_matmul, 16, arguments[0], constants + 0, results[0]);
      }
    }

`launching.c` defines what this calls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tinyiree.backends.cpu.scheduling.tables import SMALL_TASK
from tinyiree.backends.export.model import Function, Model
from tinyiree.runtime.graph import Case, Place, Run, Step, Task, While


def print_graphs(model: Model) -> str:
    """Defines `reset_state`, and `graph_0`, `graph_1`... for the model's functions."""
    lines = [f"#define SCRATCH_BYTES {model.scratch_bytes}", '#include "launching.c"', ""]
    lines += [f"kernel {symbol};" for symbol in model.kernels]
    lines += _braced("static void reset_state(char *state)", list(_initial_values(model)))
    for number, function in enumerate(model.functions):
        header = (
            f"static void graph_{number}"
            "(const model_context *context, const void *const arguments[], void *const results[])"
        )
        lines += _braced(header, list(_Printer(function, list(model.kernels)).body()))
    return "\n".join(lines) + "\n"


def _initial_values(model: Model) -> Iterator[str]:
    for each in model.globals:
        place, size = f"state + {each.offset}", each.type.nbytes
        if each.initial is None:
            yield f"__builtin_memset({place}, 0, {size});"
        else:
            yield f"__builtin_memcpy({place}, constants + {each.initial}, {size});"


def _braced(header: str, lines: Sequence[str]) -> list[str]:
    return [f"{header} {{", *(f"  {line}" for line in lines), "}"]


@dataclass(frozen=True)
class _Printer:
    function: Function
    symbols: list[str]

    def body(self) -> Iterator[str]:
        yield "char *arena = context->arena, *state = context->state;"
        yield from self.steps(self.function.graph.steps)
        for each, new in zip(self.function.writes, self.function.arena_offsets):
            yield f"__builtin_memcpy(state + {each.offset}, arena + {new}, {each.type.nbytes});"

    def steps(self, steps: Sequence[Step]) -> Iterator[str]:
        for step in steps:
            match step:
                case Run(tasks):
                    yield from map(self.launch, tasks)
                case While(condition, flag, body):
                    test = f"if (!*(const char *)({self.address(flag)})) break;"
                    yield from _braced(
                        "for (;;)", [*self.steps(condition), test, *self.steps(body)]
                    )
                case Case(index, branches):
                    labels = [*(f"case {n}:" for n in range(len(branches) - 1)), "default:"]
                    cases = []
                    for label, branch in zip(labels, branches):
                        cases += _braced(label, [*self.steps(branch), "break;"])
                    yield from _braced(f"switch (read_index({self.address(index)}))", cases)

    def launch(self, task: Task) -> str:
        way = "in_parallel" if task.workgroups > 1 and task.cost >= SMALL_TASK else "in_turn"
        buffers = ", ".join(map(self.address, task.places))
        return f"LAUNCH({way}, {self.symbols[task.kernel]}, {task.workgroups}, {buffers});"

    def address(self, place: Place) -> str:
        function, number = self.function, place.number
        match place.kind:
            case "arena":
                return f"arena + {number}"
            case "constant":
                return f"constants + {function.constants[number]}"
            case "argument" if number >= len(function.arguments):
                return f"state + {function.reads[number - len(function.arguments)].offset}"
            case "result" if number >= len(function.results):
                return f"arena + {function.arena_offsets[number - len(function.results)]}"
        return f"{place.kind}s[{number}]"
