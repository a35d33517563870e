"""A file's tensors as NumPy arrays, and the external data that a large model keeps beside it."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from tinyiree.errors import Error, UnsupportedError
from tinyiree.frontends.arrays.known import MOST_ELEMENTS
from tinyiree.ir.constants import read_only
from tinyiree.ir.limits import check_shape
from tinyiree.ir.types import BYTE_TYPES, ELEMENT_NAMES


def element_type(code: int) -> np.dtype:
    if not code or code not in onnx.TensorProto.DataType.values():
        raise Error(f"there is no element type {code}")
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    if dtype not in ELEMENT_NAMES:
        name = onnx.TensorProto.DataType.Name(code)
        raise UnsupportedError(f"the element type {name} is not supported")
    return dtype


@dataclass
class Tensors:
    model: Path | None  # None if it came from memory
    other_files: list[Path] = field(default_factory=list)

    def dense(self, tensor: onnx.TensorProto) -> np.ndarray:
        dtype, shape = element_type(tensor.data_type), _shape(tensor)
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            size = math.prod(shape) * dtype.itemsize
            data = self._external(tensor, (size + 1) // 2 if dtype in BYTE_TYPES else size)
            tensor = onnx.TensorProto(data_type=tensor.data_type, dims=shape, raw_data=data)
        try:
            array = onnx.numpy_helper.to_array(tensor)
        except (ValueError, TypeError) as error:
            raise Error(f"the tensor {tensor.name} is damaged: {error}") from None
        return read_only(array.view(np.uint8) != 0 if dtype.kind == "b" else array)

    def sparse(self, tensor: onnx.SparseTensorProto) -> np.ndarray:
        values, places, shape = (
            self.dense(tensor.values),
            self.dense(tensor.indices),
            _shape(tensor),
        )
        if math.prod(shape) > MOST_ELEMENTS:
            raise UnsupportedError(f"a sparse tensor has more than {MOST_ELEMENTS:,} elements")
        array = np.zeros(shape, values.dtype)
        try:
            (array.reshape(-1) if places.ndim == 1 else array)[*np.atleast_2d(places.T)] = values
        except (IndexError, ValueError) as error:
            raise Error(f"the sparse tensor {tensor.values.name} is damaged: {error}") from None
        return read_only(array)

    def _external(self, tensor: onnx.TensorProto, size: int) -> bytes:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        name = entries.get("location", "")
        try:
            path, offset = self._beside_model(name), int(entries.get("offset", 0))
            if int(entries.get("length", size)) != size:
                raise ValueError(f"its shape needs {size:,} bytes, not {entries['length']}")
            if not 0 <= offset <= path.stat().st_size - size:
                raise ValueError("the file ends too soon")
            with path.open("rb") as stream:
                stream.seek(offset)
                return stream.read(size)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            reason = getattr(error, "strerror", error)
            raise Error(f"cannot read the tensor {tensor.name} from {name!r}: {reason}") from None

    def _beside_model(self, name: str) -> Path:
        """A model must not be able to make weights of any file that its user can read.

        So a link may lead only into the model's folder. If the model is a link itself, as in the
        Hugging Face cache, the folder in which it really lies counts too.
        """
        if self.model is None:
            raise ValueError("a proto has no folder, so give the model's path")
        path = self.model.parent / name
        folders = self.model.parent.resolve(), self.model.resolve().parent
        leaves = Path(name).is_absolute() or ".." in Path(name).parts
        if leaves or not any(map(path.resolve().is_relative_to, folders)):
            raise ValueError("that is outside the model's folder")
        if not path.is_file():
            raise ValueError("there is no such file beside the model")
        if path not in self.other_files:
            self.other_files.append(path)
        return path


def _shape(tensor: onnx.TensorProto | onnx.SparseTensorProto) -> tuple[int, ...]:
    shape = tuple(tensor.dims)
    if min(shape, default=0) < 0:
        raise Error(f"a tensor has the shape {list(shape)}")
    check_shape(shape)
    return shape
