"""The bytes that a matmul reads from a GPU's global memory, with and without workgroup memory.

They are counted from the loop nests, so this needs no GPU.
"""

import tinyiree
from tinyiree.codegen.gpu.counting import bytes_read
from tinyiree.codegen.lowering import lower
from tinyiree.target import targeting

MATMUL = """func.func @main(%a: T, %b: T) -> T {
  %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (T, T) -> T
  return %y : T
}""".replace("T", "tensor<1024x1024xf32>")


def main() -> None:
    full = tinyiree.default_pipeline().for_target("webgpu")
    for name, pipeline in ("without", full.without("stage-operands")), ("with", full):
        [dispatch] = (f for f in pipeline.run(tinyiree.parse(MATMUL)).functions if not f.public)
        with targeting(pipeline.target):
            kernel = lower(dispatch, in_place={})
        print(
            f"{name} stage-operands: {bytes_read(kernel):,} bytes read, "
            f"{kernel.shared_bytes:,} bytes of workgroup memory"
        )


if __name__ == "__main__":
    main()
