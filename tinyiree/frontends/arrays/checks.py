"""How the rule of an op says that a file is invalid, or asks for more than tinyiree builds."""

from tinyiree.errors import Error, UnsupportedError


def require(condition: object, message: str) -> None:
    """For what holds in every valid file."""
    if not condition:
        raise Error(message)


def refuse_if(condition: object, what: str) -> None:
    if condition:
        raise UnsupportedError(f"{what} is not supported")


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"there is no axis {axis} in a tensor of rank {rank}")
    return axis % rank
