"""A model's state, as globals. TFLite has two kinds: variable tensors, which a recurrent op updates
in place, and resource variables, which ops of their own read and assign through a handle."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from tinyiree.errors import Error
from tinyiree.frontends.tflite.records import Declaration
from tinyiree.ir import Builder, TensorType
from tinyiree.ir.globals import LOAD, STORE
from tinyiree.passes.decompose.notation import Tensor


@dataclass
class Variables:
    initial: dict[str, np.ndarray] = field(default_factory=dict)
    names: dict[Hashable, str] = field(default_factory=dict)  # a handle is a place in this

    def name(self, key: Hashable, wanted: str) -> str:
        if key not in self.names:
            name = re.sub(r"[^\w.]+", "_", wanted, flags=re.ASCII) or "variable"
            is_taken = name in ("main", *self.names.values())
            self.names[key] = self.name(key, f"{name}.{len(self.names)}") if is_taken else name
        return self.names[key]

    def of_tensor(self, tensor: Declaration) -> str:
        if not tensor.is_variable:
            raise Error(f"the tensor {tensor.name} holds state, so it must be a variable")
        return self.name(id(tensor), tensor.name)

    def load(self, builder: Builder, name: str) -> Tensor:
        if name not in self.initial:
            raise Error(f"the variable {name} is read before it has a value")
        type = TensorType(self.initial[name].shape, self.initial[name].dtype)
        return Tensor(builder, builder.op(LOAD, type=type, **{"global": name}))

    def store(self, x: Tensor, name: str) -> None:
        x.builder.ops(STORE, x.value, types=(), regions=(), **{"global": name})
