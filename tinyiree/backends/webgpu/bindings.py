"""How a kernel reaches its memory: the bindings of `launches.py`, and functions to read and write.

Storage is an array of words. Narrow elements are packed in them, so to write one is to rewrite its
word. That is safe because a GPU's plans give each invocation whole words.
"""

from collections.abc import Iterator

from tinyiree.backends.webgpu.launches import INPUT_BINDINGS, WORD
from tinyiree.backends.webgpu.scalars import is_long, type_name
from tinyiree.codegen.loops import Buffer, Kernel, Load, Store
from tinyiree.tiles.primitives import Element


def declarations(kernel: Kernel) -> Iterator[str]:
    read = {each.buffer for each in kernel.accesses if isinstance(each, Load)}
    written = {each.buffer for each in kernel.accesses if isinstance(each, Store)}
    fields = "".join(f", {buffer.name}: i32" for buffer in kernel.buffers)
    yield (
        "// At which word of the arena each parameter starts. No compiler knows that zero is 0.\n"
        f"struct Offsets {{ zero: u32{fields} }}\n"
        "@group(0) @binding(0) var<uniform> at: Offsets;\n"
        "@group(0) @binding(1) var<storage, read_write> arena: array<u32>;\n"
        "override own_buffers: u32;  // a bit for each parameter that is not in the arena"
    )
    for number, buffer in enumerate(kernel.buffers):
        lines = [f"// {buffer.name}: {buffer.size} x {Element(buffer.dtype)}"]
        word = f"arena[at.{buffer.name} + {{}}]"
        if buffer in read - written and number < INPUT_BINDINGS:
            lines.append(_word_from_either(buffer.name, number))
            word = f"word_of_{buffer.name}({{}})"
        lines += [_reader(buffer, word)] if buffer in read else []
        lines += [_writer(buffer, word)] if buffer in written else []
        yield "\n".join(lines)


def _word_from_either(name: str, number: int) -> str:
    """Tasks that share a kernel may find a parameter in the arena, or in a buffer of its own."""
    return (
        f"@group(0) @binding({2 + number}) var<storage> {name}: array<u32>;\n"
        f"fn word_of_{name}(n: i32) -> u32 {{\n"
        f"    if (own_buffers & {1 << number}u) != 0u {{ return {name}[n]; }}\n"
        f"    return arena[at.{name} + n];\n"
        "}"
    )


def _reader(buffer: Buffer, word: str) -> str:
    """`word` spells the word whose number is filled in."""
    type = type_name(buffer.dtype)
    if is_long(buffer.dtype):
        value = f"Long({word.format('2 * i')}, {word.format('2 * i + 1')})"
    elif buffer.dtype.itemsize == WORD:
        value = f"bitcast<{type}>({word.format('i')})"
    else:
        packed, bits = _packed(buffer, word)
        value = f"{type}(extractBits({f'i32({packed})' if type == 'i32' else packed}, {bits}))"
    return f"fn read_{buffer.name}(i: i32) -> {type} {{ return {value}; }}"


def _writer(buffer: Buffer, word: str) -> str:
    if is_long(buffer.dtype):
        body = f"{word.format('2 * i')} = x.x; {word.format('2 * i + 1')} = x.y;"
    elif buffer.dtype.itemsize == WORD:
        body = f"{word.format('i')} = bitcast<u32>(x);"
    else:
        packed, bits = _packed(buffer, word)
        body = f"let word = &{packed}; *word = insertBits(*word, u32(x), {bits});"
    return f"fn write_{buffer.name}(i: i32, x: {type_name(buffer.dtype)}) {{ {body} }}"


def _packed(buffer: Buffer, word: str) -> tuple[str, str]:
    """The word that holds element i, and the first and the number of its bits in there."""
    count, bits = WORD // buffer.dtype.itemsize, 8 * buffer.dtype.itemsize
    return word.format(f"i / {count}"), f"u32(i) % {count}u * {bits}u, {bits}u"
