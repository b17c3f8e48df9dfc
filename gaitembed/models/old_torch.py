"""The format of `torch.save` before 1.6, as GaitSet's weights are. torch now reads it only by running code.

It is five pickles: a magic number, a version, the machine, the object, and the order of its storages. Each
storage then follows as a count and its raw values.
"""

import io
import pickle
import pickletools
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor

MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_DTYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


def load(content: bytes) -> Any:
    """Tensors on the CPU, in plain containers. Anything else raises an exception."""
    file, storages = io.BytesIO(content), dict[str, Tensor]()
    _, _, machine, saved, order = (_Tensors(file, len(content), storages).load() for _ in range(5))
    if not machine["little_endian"] or sorted(order) != sorted(storages):
        raise pickle.UnpicklingError("the storages are not the tensors'")
    for key in order:
        values = storages[key]
        count = int.from_bytes(file.read(8), "little")
        if count != len(values) or file.readinto(values.view(torch.uint8).numpy().data) != values.nbytes:
            raise pickle.UnpicklingError("a storage is cut short")
    return saved


class _Tensors(pickle.Unpickler):
    """Imports nothing that the file names, and allocates no more for tensors than the file could fill."""

    def __init__(self, file: io.BytesIO, size: int, storages: dict[str, Tensor]) -> None:
        start = file.tell()
        for count, (code, argument, _) in enumerate(pickletools.genops(file)):
            # The memo is an array, so a forged index would take gigabytes.
            if code.name.endswith("PUT") and isinstance(argument, int) and argument > count:
                raise pickle.UnpicklingError("a memo index is out of range")
        file.seek(start)
        super().__init__(file, encoding="utf-8")
        self.room, self.storages = size, storages

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda values, offset, shape, strides, *_: values.as_strided(shape, strides, offset)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch" | "torch.cuda", _ if name in _DTYPES:
                return name
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a tensor")

    def persistent_load(self, saved: Any) -> Tensor:
        _, kind, key, _, count, view = saved
        if key not in self.storages:
            self.room -= count * _DTYPES[kind].itemsize
            if self.room < 0:
                raise pickle.UnpicklingError("the storages are larger than the file")
            self.storages[key] = torch.empty(count, dtype=_DTYPES[kind])
        if view is not None:
            raise pickle.UnpicklingError("a storage is a view of another")
        return self.storages[key]
