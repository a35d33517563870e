"""What the exceptions that beginners meet most often mean in a pass."""

import inspect
import re
from collections.abc import Callable

from tinyiree.errors import Error
from tinyiree.ir.builder import Builder
from tinyiree.ir.core import Operation
from tinyiree.ir.definitions import DEFINITIONS, suggestion
from tinyiree.ir.mistakes.watching import raised_at

TYPE = "shape|dtype|type|rank|size|constant|made_by|producer"
PARTS = "operands|attributes|results?|regions"
# The first pattern that is found in "TypeError: ..." applies, and its groups fill in the mend.
MENDS: dict[str, str | Callable[..., str]] = {
    rf"'Operation' object has no attribute '({TYPE})'": "an op is not a value: use op.result.{}",
    rf"'Value' object has no attribute '({PARTS})'": (
        "a value is not an op: use value.producer.{}, or test with value.made_by(name)"
    ),
    r"'Value' object is not subscriptable": (
        "a value has no attributes or elements: use value.producer[name], or value.constant"
    ),
    rf"'NoneType' object has no attribute '({PARTS}|name)'": (
        "made_by gives None for another op, and an argument has no producer: test for None first"
    ),
    r"'Value' object has no attribute '(?:reshape|transpose|T|astype|sum|max|min|flat|item)'": (
        "a value is not an array: compute with the builder, or read value.constant"
    ),
    r"'Value' object has no attribute 'ndim'|type 'Value' has no len": (
        "use value.rank, value.shape or value.size"
    ),
    r"'Value' object has no attribute 'nbytes'": "write value.type.nbytes",
    r"'Region' object is not iterable": "a region's ops are region.operations, or region.walk()",
    r"'Module' object has no attribute '(?:op|body)|there is no function @0;": (
        "a module holds functions: module.walk() gives all their ops"
    ),
    r"'Function' object has no attribute '(op\w+|walk|arguments|results)'": (
        "a function's ops and values are in function.body"
    ),
    r"'tuple' object has no attribute '(?:shape|dtype|type|rank|constant|made_by|name)'": (
        "op.operands, op.results and builder.ops(...) are tuples: pick a value, as with [0]"
    ),
    r"(?:unsupported operand|bad operand type|not supported between).*'Value'": (
        'values have no arithmetic: build an op, as in builder.op("add", x, y)'
    ),
    r"'Value' object is not iterable|non-iterable Value": (
        "builder.op and op.result give one value; builder.ops and op.results give a tuple"
    ),
    r"'mappingproxy' object (?:does not support|has no attribute)": (
        "attributes cannot be changed: copy them with dict(op.attributes), and build a new op"
    ),
    r"'Operation' object does not support item|FrozenInstanceError": (
        "the IR cannot be changed: build a new op with the builder, and return its result"
    ),
    r"'tuple' object (?:does not support item|has no attribute '(?:append|insert|pop|remove)')": (
        "shapes, operands and attributes are tuples: change a copy, made with list(...)"
    ),
    r'can only concatenate (?:tuple \(not "list|list \(not "tuple)': (
        "shapes and attributes are tuples: join them to a list with [*a, *b]"
    ),
    r"truth value of an (?:empty )?array": (
        "a constant is an array: test it with `is None`, np.all(...) or np.any(...)"
    ),
    r"is read-only": "constants and operands are shared: change a copy, made with array.copy()",
    r"'(?:numpy\.)?float\d*' object cannot be interpreted as an integer|integers?, not .*\d\.\d": (
        "sizes and indices are integers: divide with //, not /"
    ),
    r"'NoneType' (?:object|and)|NoneType object|(?:and|unary .:) 'NoneType'": (
        "something here is None. value.constant and value.made_by(...) can be, and so is the "
        "result of a function that ends without `return`"
    ),
    r"remark\(\) missing|'(?:Value|str)' object has no attribute 'location'": (
        "write remark(op, text), with the op first"
    ),
    r"rewrite\(\) missing": "write rewrite(module, rule)",
    r"missing 1 required positional argument: 'builder'": (
        "this is a rule. A pass takes a module, and returns rewrite(module, rule)"
    ),
    r"takes 1 positional argument but 2 were given": (
        "a rule or a decomposition takes two parameters: (op, builder)"
    ),
    r"multiple values for keyword argument '(\w+)'": (
        "copy the attributes with dict(op.attributes), set {} in the copy, and pass **copy"
    ),
    r"unknown attribute attributes": "spread them as keywords: builder.op(..., **attributes)",
    r"\bBuilder\.(\w+)\(\) (?:takes|missing|got)": lambda name: _signature(name),
    r"'int' object is not iterable": "a shape or a list of dimensions is a sequence, as in [5]",
    r"(\w+) must have (\d+) entries": "give {} one entry for each of the {} dimensions",
    r"overlaps .* in the arena": "buffers that are in use at the same moment need different bytes",
    r"is not (\d+)-byte aligned": "round each offset up to a multiple of {}",
    r"RecursionError": (
        "if this builds an op that it then matches again, as it can with repeat=True or in a "
        "decomposition, it never ends: return None for an op that is as it should be"
    ),
    r"reshape: .* -\d+$|negative (?:size|dimension)": "give every size: -1 is not worked out",
    r"data type '(\w+)' not understood": "a dtype is NumPy's, such as np.float32 or value.dtype",
    r"is used before it is defined": (
        "build with the builder that the rule is given, and use only values that the module "
        "defines. To interpret an op by itself, all its inputs must be constants"
    ),
    r"the attribute (\w+) .* is missing": "give it as a keyword: builder.op(..., {}=...)",
    r"the type of result \d+ must be given": (
        "give the result's type: builder.op(..., type=TensorType(shape, dtype))"
    ),
    r"operands' (?:element )?(?:types|shapes) must be equal": (
        "ops neither broadcast nor convert: use builder.broadcast, builder.convert, or for a "
        "constant builder.like(value, number)"
    ),
}


def explained(stage: str, cause: BaseException) -> Error:
    """`cause` as an `Error`, with the place of the op in hand, the user's lines and a mend."""
    story = cause.message if isinstance(cause, Error) else f"{type(cause).__name__}: {cause}"
    error = cause if isinstance(cause, Error) else Error(f"{stage} raised {story}")
    location, mend = vars(cause).get("in_rule", (None, ""))
    error.location = error.location or location
    error.user_lines = getattr(cause, "user_lines", ()) or raised_at(cause)
    if error.user_lines and not error.mend:
        error.mend = _missing_attribute(cause) or _mend(story) or mend
    return error


def note_op(cause: Exception, op: Operation) -> None:
    """For whatever leaves a rule. It keeps its type, since the pass may mean to catch it."""
    if "in_rule" in vars(cause):
        return
    vars(cause)["in_rule"] = op.location, _other_op(cause, op)
    if isinstance(cause, Error):
        explained("a rule", cause)
    elif render := getattr(Error, "_render_traceback_", None):  # in a notebook
        vars(cause)["_render_traceback_"] = lambda: render(_caused(cause))
    else:
        cause.add_note(f"The rule was given {op!r}.")


def _caused(cause: Exception) -> Error:
    error = explained("a rule", cause)
    error.__cause__ = cause
    return error


def _mend(story: str) -> str:
    for pattern, mend in MENDS.items():
        if match := re.search(pattern, story):
            return mend(*match.groups()) if callable(mend) else mend.format(*match.groups())
    return ""


def _other_op(cause: Exception, op: Operation) -> str:
    """A rule is offered every op, and not only those that its author has in mind."""
    if not (isinstance(cause, LookupError | ValueError) and (lines := raised_at(cause))):
        return ""
    line = lines[-1].text
    if isinstance(cause, KeyError) and "op.attributes[" in line:
        return _no_such_attribute(op.name, [*op.attributes], cause.args[0])
    if match := re.search(r"\bop\.(operand|result|region)", line):
        count = len(getattr(op, f"{match[1]}s"))
        if re.search("index out of range|to unpack", str(cause)):
            has = f"{count} {match[1]}{'s' * (count != 1)}"
            return f"a rule is given every op, and this {op.name} has {has}: test op.name first"
    return ""


def _builder_method(builder: Builder, name: str) -> str:
    if f"stablehlo.{name}" in DEFINITIONS:
        return f'write builder.op("{name}", ...)'
    methods = [each for each in dir(builder) if not each.startswith("_")]
    return f"build an op with builder.op(name, ...){suggestion(name, methods)}"


def _signature(name: str) -> str:
    _, *parameters = inspect.signature(getattr(Builder, name)).parameters.values()
    bare = (str(each.replace(annotation=each.empty)) for each in parameters)
    return f"write builder.{name}({', '.join(bare)})"


def _missing_attribute(cause: BaseException) -> str:
    """Of an op or a builder, where the exception itself knows the object."""
    if isinstance(cause, AttributeError) and isinstance(cause.obj, Builder):
        return _builder_method(cause.obj, cause.name or "")
    if isinstance(cause, AttributeError) and isinstance(cause.obj, Operation):
        if cause.name in cause.obj.attributes:
            return f'write op["{cause.name}"]'
        if near := suggestion(cause.name or "", ["operands", "results", "attributes", "regions"]):
            return f"an op has no {cause.name}{near}"
    if op := vars(cause).get("missing_from"):
        return _no_such_attribute(op[0], op[1], cause.args[0])
    return ""


def _no_such_attribute(op: str, attributes: list[str], name: object) -> str:
    if not isinstance(name, str):
        return "op[...] reads an attribute by its name; the operands are in op.operands"
    if not attributes:
        return f"{op} has no attributes: test op.name first"
    known = suggestion(name, attributes, 0.5) or f"; it has {', '.join(attributes)}"
    return f"{op} has no attribute {name}{known}"
