"""The table of programs, and what their arguments are drawn from."""

import numpy as np

PROGRAMS = {}


def given(*makers):
    """Registers a function, with one of the makers below for each argument."""

    def register(function):
        def arguments():
            generator = np.random.default_rng(0)
            return [make(generator) for make in makers]

        PROGRAMS[function.__name__] = function, arguments
        return function

    return register


def normal(*shape):
    return lambda generator: generator.standard_normal(shape, np.float32)


def uniform(*shape):
    return lambda generator: generator.random(shape, np.float32)


def integers(high, *shape):
    return lambda generator: generator.integers(0, high, shape, np.int32)


def permutation(length):
    return lambda generator: generator.permutation(length).astype(np.int32)


def key(generator):
    return generator.integers(0, 2**32, 2, np.uint32)
