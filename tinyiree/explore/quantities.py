"""Sizes, times and names, spelled for a picture or a table."""

from collections.abc import Sequence


def shortened(text: str, length: int = 36) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def dimensions(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "1"


def byte_size(count: float) -> str:
    return _in_units(count, 1024, ["B", "KiB", "MiB", "GiB"])


def duration(nanoseconds: float) -> str:
    return _in_units(nanoseconds, 1000, ["ns", "µs", "ms", "s"])


def _in_units(amount: float, factor: int, units: Sequence[str]) -> str:
    while amount >= factor and len(units) > 1:
        amount, units = amount / factor, units[1:]
    return f"{amount:.0f} {units[0]}" if amount >= 100 else f"{amount:.3g} {units[0]}"
