"""Damaged copies of a file."""

import numpy as np
import pytest

tflite = pytest.importorskip("tflite")

WORDS = 0, 1, 2, 3, 255, 2**15, 2**16, 2**24, 2**30, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1


def structure(data):
    """The places of all bytes but those of large weights, where any value is as good as another."""
    array, model = np.frombuffer(data, np.uint8), tflite.Model.GetRootAs(data)
    matters = np.ones(len(data), bool)
    for buffer in map(model.Buffers, range(model.BuffersLength())):
        if buffer.DataLength() > 64:
            start = buffer.DataAsNumpy().ctypes.data - array.ctypes.data
            matters[start : start + buffer.DataLength()] = False
    return np.flatnonzero(matters)


def mutate(data, places, random):
    changed, kind = bytearray(data), random.integers(10)
    if kind == 0:
        return data[: random.choice(places)]
    for place in random.choice(places, random.choice([1, 1, 1, 2, 8])):
        if kind < 4:
            changed[place] ^= 1 << random.integers(8)
        elif kind < 6:
            changed[place] = random.integers(256)
        elif kind < 9:
            start = place // 4 * 4
            changed[start : start + 4] = int(random.choice(WORDS)).to_bytes(4, "little")
        else:
            changed[place : place + 4] = random.bytes(random.integers(9))  # which shifts the rest
    return bytes(changed)
