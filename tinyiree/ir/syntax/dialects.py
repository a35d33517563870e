"""What an op's name means: one of our ops, one that we translate, or a reason to refuse it."""

import re
from difflib import get_close_matches

from tinyiree.errors import Error, UnsupportedError
from tinyiree.ir.definitions import DEFINITIONS
from tinyiree.ir.syntax.source import brief
from tinyiree.ir.syntax.translations import TRANSLATIONS

RETURNS = {"func.return", "std.return", "util.return", "stablehlo.return", "mhlo.return"}
SYNONYMS = {"call": "func.call", "std.call": "func.call", "util.call": "func.call"}
# Here a name close to one of ours may well be a real op, as math.log10 is.
PARTLY_KNOWN = {"arith", "chlo", "math", "ml_program", "sdy", "util"}

# Ops of StableHLO and its kin that we lack: a pattern for their names, and what to do instead.
REFUSED = {
    r"async_\w+": "it waits for other devices; use the op in its region by itself",
    r"infeed|outfeed|send|recv|after_all|create_token": (
        "it serves host I/O; pass data as arguments and results, and remove debug prints"
    ),
    r"rng": "its state is hidden; use stablehlo.rng_bit_generator, or jax.random with a key",
    r"torch_index_select": "use stablehlo.gather",
    r"unary_einsum": "use stablehlo.transpose and stablehlo.reduce",
    r"manual_computation": "it works across several devices; export the program for a single one",
    r"ragged_dot|scan": "JAX writes it for a TPU or a GPU; export for a CPU, or use tinyiree.jit",
}


def canonical_name(written: str) -> str:
    if written in DEFINITIONS or written in TRANSLATIONS:
        return written
    dialect, _, short = written.partition(".")
    candidates = [SYNONYMS.get(written, "")]
    if dialect == "mhlo":
        candidates = [f"stablehlo.{short}", f"chlo.{short}"]
    for name in candidates:
        if name in DEFINITIONS or name in TRANSLATIONS:
            return name
    raise _refusal(brief(written), dialect, brief(short))


def _refusal(name: str, dialect: str, short: str) -> Error:
    if name in (
        "func.func",
        "builtin.module",
        "ml_program.global",
        "util.global",
        "util.initializer",
    ):
        return Error(f"{name} cannot stand inside a function: is a '}}' missing above?")
    if dialect in ("stablehlo", "mhlo", "chlo", "sdy"):
        for pattern, advice in REFUSED.items():
            if re.fullmatch(pattern, short):
                return UnsupportedError(f"{name} is not supported: {advice}")

    home = "stablehlo" if dialect == "mhlo" else dialect
    known = (each.partition(".") for each in [*DEFINITIONS, *TRANSLATIONS])
    siblings = [rest for first, _, rest in known if first == home]
    nearest = get_close_matches(short, siblings, n=1, cutoff=0.75)
    hint = f"; did you mean {dialect}.{nearest[0]}?" if nearest else ""
    # We know all of StableHLO's ops, so any other name there is a mistake.
    if dialect == "stablehlo" and f"chlo.{short}" in DEFINITIONS:
        return Error(f"unknown op {name}; did you mean chlo.{short}?")
    if dialect == "stablehlo" or not short or (nearest and dialect not in PARTLY_KNOWN):
        return Error(f"unknown op {name}{hint}")
    if siblings:
        return UnsupportedError(f"{name} is not supported: write it with StableHLO's ops{hint}")
    if get_close_matches(brief(dialect).lower(), ["stablehlo"], cutoff=0.8):
        return Error(f"unknown op {name}; did you mean stablehlo.{short}?")
    return UnsupportedError(
        f"{name} is not supported: tinyiree reads StableHLO, not the {brief(dialect)} dialect. "
        "Export the program as StableHLO, before it is lowered any further"
    )
