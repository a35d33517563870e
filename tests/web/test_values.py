"""The page's notation against the command line's, and its .npy files against NumPy's."""

import io
from random import Random

import numpy as np
import pytest

from tests.web.browsing import serving
from tinyiree.cli.notation import format_array, parse_type
from tinyiree.cli.values import read_values
from tinyiree.errors import Error
from tinyiree.ir.types import BYTE_TYPES, ELEMENT_NAMES, ELEMENT_TYPES, kind

TYPES = [name for name in ELEMENT_TYPES if "f64" not in name]
WORDS = """0 1 00 01 007 08 010 -0 +1 -1 7 8 15 16 -8 -9 127 128 200 255 256 -128 -129 65535 65536
    2147483648 4294967295 4294967296 -2147483649 9007199254740993 18446744073709551615
    18446744073709551616 -9223372036854775808 -9223372036854775809 0x1F -0X1f 0x 0xg 0b1 0o7 1_0
    true FALSE yes 1. .5 . 1.5 1e3 1E-50 1e39 3.4028235e38 3.4028236e38 1e 1.5f 1;2 --1 +-1 inf -Inf
    +infinity infinit nan NaN 0x1.8p3 -0x.8 0x1p-149 0x1p200 0x. 0x1e5 0.1 constructor 65504 65519
    2049 2051 257 259 6e-8 2.9e-8 1e-40 3.39e38 3.4e38 1+2j (1-2J) -j 1+j 1e-3j 1e+2-infj 1+2 1j+2
    65520 0000803F00000040""".split()  # noqa: SIM905

# Each case is the name of a function, and its arguments. Tensors cross as bytes.
SCRIPT = """async (cases) => {
    const { ARRAYS } = await import("./wasm.js");
    const { formatTensor, parseTensor } = await import("./notation.js");
    const { readNpy, writeNpy } = await import("./npy.js");
    const bytesOf = (buffer) => [...new Uint8Array(buffer)];
    const tensor = (bytes, type) =>
        ({ ...type, data: new ARRAYS[type.type](Uint8Array.from(bytes).buffer) });
    const actions = {
        parse: (text, type) => bytesOf(parseTensor(text, type).data.buffer),
        format: (bytes, type) => formatTensor(tensor(bytes, type), 1000).text,
        read: (bytes, type) => bytesOf(readNpy(Uint8Array.from(bytes), type).data.buffer),
        write: async (bytes, type) => bytesOf(await writeNpy(tensor(bytes, type)).arrayBuffer()),
    };
    const run = async ([action, ...rest]) => actions[action](...rest);
    return Promise.all(cases.map((each) => run(each).catch((error) => error.message)));
}"""


@pytest.fixture(scope="module")
def javascript(browser, pair):
    """Applies one function to pairs of a value and a type. An error comes back as its message."""

    def run(action, pairs):
        return page.evaluate(SCRIPT, [[action, value, described(type)] for value, type in pairs])

    with serving(pair) as host:
        page = browser.new_page()
        page.goto(f"{host}/page.css")
        yield run


def described(type):
    return {"shape": list(type.shape), "type": ELEMENT_NAMES[type.dtype]}


def stored(array):
    return array.astype(BYTE_TYPES.get(array.dtype, array.dtype))


def drawn(shape, name):
    numbers = np.random.default_rng(0).integers(-(2**63), 2**63, shape)
    kinds = {"b": numbers > 0, "f": numbers / 2**55, "c": numbers * (1 - 0.5j)}
    return np.asarray(kinds.get(kind(dtype := ELEMENT_TYPES[name]), numbers)).astype(dtype)


def saved(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    return list(file.getvalue())


def test_the_page_reads_what_the_command_line_reads(javascript):
    random = Random(0)
    texts = [f"{type}={word}" for type in TYPES for word in WORDS]
    texts += ["f32", "f32=", "2xf32", "2xf32=''", "2xf32=[]", " 2xsi8 =1,2 ", "0x3xi8=", "0xi8=1"]
    for _ in range(200):
        pieces = random.choices(["1", "-2", " ", " ", ",", "[", "]", '"', "\t", "\n"], k=9)
        texts.append(random.choice(["2xi32=", "3x1xf32=", "2x2xi64="]) + "".join(pieces))
    types = [parse_type(text.partition("=")[0]) for text in texts]
    for text, got in zip(texts, javascript("parse", zip(texts, types))):
        try:
            expected = list(read_values("--input", [text])[0].tobytes())
        except Error as error:
            expected = error.message.partition(": ")[2]
        assert got == expected or (isinstance(got, str) and "=+" in text), text  # `+` is a file


def test_the_page_prints_what_the_command_line_prints(javascript):
    arrays = [drawn(shape, name) for name in TYPES for shape in [(), (3,), (2, 1, 3), (2, 0), (0,)]]
    floats = drawn((100, 40), "ui32").view(np.float32)
    arrays += list(np.where(np.isnan(floats), np.float32("nan"), floats))
    for name in "f16", "bf16":
        bits = [0, 1, 0x7F, 0x80, 0x3FF, 0x400, 0x7BFF, 0x7C00, 0x7F7F, 0x7F80, 0x8000, 0xBC01]
        arrays.append(np.uint16(bits).view(ELEMENT_TYPES[name]))
    ties = [1234565, 1234575, 0.5, 100000.5, 999999.5, 1e-4, 9.99999e-5, 1e5, 1e6, -0.0, -np.inf]
    arrays.append(np.float32(ties))
    got = javascript("format", [(list(x.tobytes()), x) for x in arrays])
    assert got == [format_array(x, x.size) for x in arrays]


def test_files_as_numpy_saves_them(javascript):
    cases = []
    for name in TYPES:
        for shape in [(), (0, 2), (5,), (2, 3, 4)]:
            x = stored(typed := drawn(shape, name))
            swapped = x.byteswap().view(x.dtype.newbyteorder(">")) if name != "bf16" else x
            files = [saved(x, (version, 0)) for version in (1, 2, 3)]
            files += [saved(swapped), saved(x.copy("F")), saved(swapped.copy("F"))]
            cases += [(file, typed) for file in files]
    assert javascript("read", cases) == [list(x.tobytes()) for _, x in cases]
    loud = np.uint8([0, 2, 255]).view(bool)
    assert javascript("read", [(saved(loud), loud)]) == [[0, 1, 1]]


def test_numpy_loads_what_the_page_saves(javascript):
    arrays = [drawn(shape, name) for name in TYPES for shape in [(), (0,), (5,), (2, 3, 4)]]
    files = javascript("write", [(list(x.tobytes()), x) for x in arrays])
    for array, file in zip(arrays, files):
        got, wanted = (np.load(io.BytesIO(bytes(each))) for each in (file, saved(stored(array))))
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_a_wrong_file_gets_its_cause(javascript):
    x = np.ones((2, 3), np.float32)
    np.savez(archive := io.BytesIO(), x)
    causes = {
        'holds 2x3xf64, not 2x3xf32. Save array.astype("float32")': saved(np.ones((2, 3))),
        "holds 3x2xf32, not 2x3xf32": saved(x.T),
        "NumPy's type U1": saved(np.array(["a"])),
        "NumPy's type O": saved(np.array([None])),
        "records": saved(np.zeros(2, "f4,i4")),
        "declares 24 bytes of elements, but it has 23": saved(x)[:-1],
        "but it has 176": saved(x) * 2,
        "header is damaged": saved(x)[:40],
        "unzip it": list(archive.getvalue()),
        "not a .npy file": list(x.tobytes()),
        "write it with numpy.save": [],
    }
    for cause, message in zip(causes, javascript("read", [(file, x) for file in causes.values()])):
        assert cause in message
    [message] = javascript("read", [(saved(np.int8([8])), parse_type("1xi4"))])
    assert "does not fit in i4" in message
