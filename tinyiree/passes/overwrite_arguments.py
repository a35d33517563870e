"""overwrite-arguments: let a result take the memory of a global, or of a donated argument."""

from dataclasses import dataclass, field, replace

from tinyiree.ir import Builder, Function, Module, Operation, Region, TensorType, Value, remark
from tinyiree.ir.builder import Names
from tinyiree.ir.globals import donated, stored_back
from tinyiree.ir.memory import can_overwrite, inputs_and_outputs
from tinyiree.ir.types import I64, BufferType
from tinyiree.ir.updating import remapped, remove_dead_code
from tinyiree.passes.tile_dispatches import tile
from tinyiree.target import current

FEWEST_BYTES = 16 * 1024  # less is copied in no time
TIMES_LARGER = 4  # than its update, for a journal of that to cost less than a copy of the global


def overwrite_arguments(module: Module) -> Module:
    """Needs a memory plan. Leaves `stream.take` where a new row of a cache would copy all of it.

    A call that fails must leave the state as it was. So before each update of a global, a task
    writes the elements that will be lost, and their offsets, to a journal: see `runtime/state.py`.

    Before:  %new = stream.alloc                     After:  %new = stream.take %cache
             dispatch @put(%cache, %row, %i, %new)           dispatch @save(%new, %i, %old, %at)
             return %new                                     dispatch @put(%new, %row, %i, %new)
    """
    if not current().shares_memory:
        return module
    savers = Savers(module)
    functions = [overwrite(module, each, savers) for each in module.functions]
    return Module((*functions, *(saver for saver, _ in savers.made.values())))


def overwrite(module: Module, function: Function, savers: "Savers") -> Function:
    body, state = function.body, stored_back(function)
    if not (state or donated(function)) or not function.public:
        return function
    uses, taken = Uses(module, body), dict[Value, int]()
    for number in *state, *donated(function):
        argument = body.arguments[number]
        results = [body.results[state[number]]] if number in state else body.results
        type = BufferType(argument.shape, argument.dtype)
        results = [x for x in results if x.type == type and x not in taken]
        if argument.tensor.nbytes < FEWEST_BYTES or not results or number in taken.values():
            continue
        # The best is a result that would start as a copy of it.
        results.sort(key=lambda x: not any(argument in op.inputs for op in uses.writers[x][:1]))
        reasons = [uses.reason_not_to(argument, x, needs_journal=number in state) for x in results]
        if None in reasons:
            taken[results[reasons.index(None)]] = number
            remark(
                function, f"in place: {results[reasons.index(None)]} is the memory of {argument}"
            )
        else:
            remark(function, f"not in place: {argument} keeps its memory, since {reasons[0]}")
    return replace(function, body=rebuilt(function, taken, uses, savers)) if taken else function


class Uses:
    """Which ops of a body read and write each value. A loop or a branch counts as one op."""

    def __init__(self, module: Module, body: Region) -> None:
        self.module, self.position = module, {op: n for n, op in enumerate(body.operations)}
        self.last_reader = {value: op for op in body.operations for value in op.inputs}
        self.writers: dict[Value, list[Operation]] = {value: [] for value in body.results}
        for op in body.operations:
            inner = (x for x in Region((), (op,), ()).walk() if x.name == "stream.dispatch")
            for value in {value for x in inner for value in inputs_and_outputs(module, x)[1]}:
                self.writers.get(value, []).append(op)

    def reason_not_to(self, argument: Value, result: Value, needs_journal: bool) -> str | None:
        if not (writers := self.writers[result]) or not result.made_by("stream.alloc"):
            return "nothing computes that result"
        first, reader = writers[0], self.last_reader.get(argument)
        is_in_the_way = reader is not None and self.position[reader] >= self.position[first]
        if is_in_the_way and not (reader is first and self.can_share(first, argument, result)):
            return f"it is still read when {result} is written"
        if needs_journal:
            sources = argument, *[result] * len(writers)
            if not all(map(self.is_small_update, writers, sources)):
                return "a failed call must leave it as it was, and more than a few rows may change"
        return None

    def can_share(self, op: Operation, argument: Value, result: Value) -> bool:
        if op.name != "stream.dispatch":
            return False
        kernel, (inputs, outputs) = self.module[op["callee"]], inputs_and_outputs(self.module, op)
        reading = [n for n, value in enumerate(inputs) if value is argument]
        return self.is_copy(op) or all(
            can_overwrite(kernel, n, outputs.index(result)) for n in reading
        )

    def is_copy(self, op: Operation) -> bool:
        is_dispatch = op.name == "stream.dispatch" and len(op.operands) == 2
        return is_dispatch and not self.module[op["callee"]].body.operations

    def is_small_update(self, op: Operation, source: Value) -> bool:
        body = self.module[op["callee"]].body if op.name == "stream.dispatch" else None
        if body is None or len(body.results) != 1 or not (update := update_in(body)):
            return False
        part = update.operands[1 if update.name.endswith("slice") else 2]
        starts_from = dict(zip(body.arguments, op.operands)).get(update.operands[0])
        return starts_from is source and 0 < TIMES_LARGER * part.size <= source.size


def update_in(kernel: Region) -> Operation | None:
    return kernel.results[0].made_by("stablehlo.dynamic_update_slice", "stablehlo.scatter")


def rebuilt(function: Function, taken: dict[Value, int], uses: Uses, savers: "Savers") -> Region:
    body, builder = function.body, Builder(function.location, Names(function.body))
    mapping, state = dict[Value, Value](), stored_back(function)
    for result, number in taken.items():
        argument = body.arguments[number]
        take = Operation("stream.take", (argument,), (result,), {}, (), function.location)
        mapping[result] = mapping[argument] = builder.insert(take)[0]
    for old in body.operations:
        if old.name == "stream.alloc" and old.result in taken:
            continue
        op, builder.location = remapped(old, mapping), old.location
        if uses.is_copy(op) and op.operands[0] is op.operands[1]:
            continue
        if op.name == "stream.dispatch" and (number := taken.get(old.operands[-1], -1)) in state:
            saver, reads = savers.of(op["callee"])
            types = [BufferType(value.shape, value.dtype) for value in saver.body.results]
            journal = [builder.op("stream.alloc", type=each, journal_of=number) for each in types]
            builder.ops(
                "stream.dispatch", *(op.operands[n] for n in reads), *journal, callee=saver.name
            )
        builder.insert(op)
    results = tuple(mapping.get(value, value) for value in body.results)
    return Region(body.arguments, tuple(builder.operations), results)


@dataclass
class Savers:
    """For the kernel of each update, one that reads what it will overwrite."""

    module: Module
    made: dict[str, tuple[Function, list[int]]] = field(default_factory=dict)

    def of(self, name: str) -> tuple[Function, list[int]]:
        """That kernel, and the numbers of the update's arguments that it takes."""
        if name not in self.made:
            kernel, own_name = self.module[name], f"save_{name}"
            while own_name in self.module:
                own_name += "_"
            body = remove_dead_code(saving_body(kernel))
            needed = {value for op in body.operations for value in op.inputs}
            reads = [n for n, value in enumerate(body.arguments) if value in needed]
            body = Region(tuple(body.arguments[n] for n in reads), body.operations, body.results)
            self.made[name] = tile(Function(own_name, body, False, {}, kernel.location)), reads
        return self.made[name]


def saving_body(kernel: Function) -> Region:
    """The offsets come from the same read, of an array that holds 0, 1, 2, ... They are the last
    result, so an element is in the journal before its offset says so."""
    update, builder, copies = update_in(kernel.body), Builder(kernel.location), dict[Value, Value]()
    assert update
    arguments = tuple(builder.value(value.type) for value in kernel.body.arguments)
    builder.inline(kernel.body, arguments, copies)
    whole, *rest = (copies[value] for value in update.operands)
    counting = builder.op("iota", type=TensorType((whole.size,), I64), iota_dimension=0)
    sources = whole, builder.reshape(counting, whole.shape)
    results = tuple(read(builder, update, source, *rest) for source in sources)
    return Region(arguments, tuple(builder.operations), results)


def read(builder: Builder, update: Operation, whole: Value, *rest: Value) -> Value:
    """A gather clamps a window that a scatter would cut off, so it reads all that may change."""
    if update.name == "stablehlo.dynamic_update_slice":
        return builder.op("dynamic_slice", whole, *rest[1:], slice_sizes=rest[0].shape)
    indices, part = rest
    window = (part.shape[d] for d in update["update_window_dims"])
    dropped = (*update["inserted_window_dims"], *update["input_batching_dims"])
    return builder.op(
        "gather",
        whole,
        indices,
        offset_dims=update["update_window_dims"],
        collapsed_slice_dims=update["inserted_window_dims"],
        operand_batching_dims=update["input_batching_dims"],
        start_indices_batching_dims=update["scatter_indices_batching_dims"],
        start_index_map=update["scatter_dims_to_operand_dims"],
        index_vector_dim=update["index_vector_dim"],
        slice_sizes=[1 if d in dropped else next(window) for d in range(whole.rank)],
    )
