"""Warns of slips that raise nothing, and leave a pass without effect.

A pass that does nothing is still right, so these are warnings, and remarks for the explorer.
"""

import ast
import dis
import inspect
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from types import CodeType
from typing import Any

from tinyiree.errors import UserLine
from tinyiree.ir.core import Module
from tinyiree.ir.definitions import DEFINITIONS, nearest_op
from tinyiree.ir.mistakes.watching import is_users, line_of, users_code
from tinyiree.ir.remarks import Remark, record
from tinyiree.ir.types import ELEMENT_TYPES

# The methods of a builder that are of no use unless their result is.
MAKERS = "op constant full like convert reshape transpose broadcast slice pad"
_shown: dict[Any, Any] = {}  # so that each is shown once, however often the pass runs
_collected: ContextVar[dict[UserLine, str] | None] = ContextVar("oversights", default=None)


def warn_of_oversights(rule: Callable[..., Any]) -> None:
    code = users_code(rule)
    source = code and _source(code, code.co_filename)
    if not (code and source):
        return
    tree, lines_above = source
    names = code.co_varnames[: code.co_argcount]
    op, builder = names[-2:] if len(names) >= 2 else (None, None)
    for node in ast.walk(tree):
        for message in *_unknown_names(node, op), *_element_name(node), *_lost_value(node, builder):
            _warn(code, lines_above + getattr(node, "lineno", 1), message)


def warn_if_dropped(before: Module, after: Module) -> None:
    """`rewrite` calls this. Was its own call, in a user's function, a statement by itself?"""
    caller = sys._getframe(2)
    code = caller.f_code
    if is_users(code, caller.f_globals) and code.co_flags & inspect.CO_NEWLOCALS:
        following = next(i for i in dis.get_instructions(code) if i.offset > caller.f_lasti)
        is_changed = any(a.body is not b.body for a, b in zip(before.functions, after.functions))
        if is_changed and following.opname == "POP_TOP":
            message = "rewrite changes nothing in place: return the new module that it gives"
            _warn(code, caller.f_lineno, message)


@lru_cache(maxsize=64)
def _source(code: CodeType, file: str) -> tuple[ast.AST, int] | None:
    """`file` is part of the key, since equal code from two cells compares equal."""
    try:
        lines, first = inspect.getsourcelines(code)
        return ast.parse(textwrap.dedent("".join(lines))), first - 1
    except (OSError, SyntaxError):  # it was typed at a prompt, or is part of a line
        return None


def _unknown_names(node: ast.AST, op: str | None) -> Iterator[str]:
    """In `op.name == "add"`, `op.name in (...)` and `value.made_by("add")`."""
    texts: list[ast.expr] = []
    if isinstance(node, ast.Compare) and ast.unparse(node.left) == f"{op}.name":
        texts = getattr(node.comparators[0], "elts", node.comparators[:1])
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "made_by":
        texts = node.args
    for name in (str(each.value) for each in texts if isinstance(each, ast.Constant)):
        full_name = name if "." in name else f"stablehlo.{name}"
        if name not in DEFINITIONS and (near := nearest_op(full_name)):
            yield f"no op is named {name!r}, so this never matches{near}"


def _element_name(node: ast.AST) -> Iterator[str]:
    """In `value.dtype == "f32"`. To NumPy that is no type, and "i8" is one of eight bytes."""
    if isinstance(node, ast.Compare) and getattr(node.left, "attr", "") == "dtype":
        for each in getattr(node.comparators[0], "elts", node.comparators[:1]):
            if (name := getattr(each, "value", None)) in ELEMENT_TYPES:
                yield f"a dtype is NumPy's: write {ELEMENT_TYPES[name].name!r} for {name}"


def _lost_value(node: ast.AST, builder: str | None) -> Iterator[str]:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        owner, _, method = ast.unparse(node.value.func).partition(".")
        if owner == builder and method in MAKERS.split():
            yield f"the value that {owner}.{method} gives is lost: return it, or give it a name"


def _warn(code: CodeType, number: int, message: str) -> None:
    line = line_of(code, number)
    story = f"{line.file}, line {number}: {message}"
    record(Remark(None, story))
    if (collected := _collected.get()) is not None:
        collected[line] = message
    else:
        warnings.warn_explicit(story, UserWarning, code.co_filename, number, registry=_shown)


@contextmanager
def collect_oversights() -> Iterator[dict[UserLine, str]]:
    """Takes them in place of the warnings, for a grader to show with its feedback."""
    collected: dict[UserLine, str] = {}
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
