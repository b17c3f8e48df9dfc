"""OpenGait's pickled arrays, read without calling anything that the file names."""

import io
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from gaitembed.walks import faults
from gaitembed.walks.faults import Unusable
from gaitembed.walks.images import read_bytes


class _Dtype:
    """Stands in for numpy's own, which would also build arrays of pointers from a file's bytes."""

    def __init__(self, code: str, *flags: bool) -> None:
        if not re.fullmatch(r"[buif][1248]", code):
            raise Unusable(faults.NOT_A_MASK, f"the pickle holds values of type {code}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *placeholder: object) -> None:
        self.values = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, content = state
        self.values = np.frombuffer(content, dtype.dtype).reshape(shape, order="F" if fortran else "C")


def _from_buffer(content: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str) -> _Array:
    array = _Array()
    array.__setstate__((1, shape, dtype, order == "F", content))
    return array


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.replace("._core", ".core"), name:
            case ("numpy", "ndarray") | ("numpy.core.multiarray", "_reconstruct"):
                return _Array
            case "numpy", "dtype":
                return _Dtype
            case "numpy.core.numeric", "_frombuffer":
                return _from_buffer
            case "_codecs", "encode":  # how protocol 2 spells bytes
                return lambda text, encoding: text.encode("latin-1")
        raise Unusable(faults.NOT_A_MASK, f"the pickle asks to run {module}.{name}, which is never done")


def read_pickle(path: str) -> list[np.ndarray]:
    """The frames of one pickled array, or of a pickled list of frames."""
    try:
        loaded = _ArrayUnpickler(io.BytesIO(read_bytes(path))).load()
    except Unusable:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise Unusable(faults.UNDECODABLE) from error
    if isinstance(loaded, _Array) and loaded.values.ndim > 2 and loaded.values.size:
        return list(loaded.values[: faults.MOST_FRAMES + 1])
    if isinstance(loaded, list) and all(isinstance(frame, _Array) for frame in loaded):
        return [frame.values for frame in loaded]
    raise Unusable(faults.NOT_A_MASK, "the pickle holds something else")


def silhouettes_among(pickles: list[str]) -> str:
    """Several pickles in one folder are modalities. Aligned silhouettes are best, then any silhouettes."""
    names = [Path(path).name.lower() for path in pickles]
    ranks = [("sil" not in name, "aligned" not in name) for name in names]
    return pickles[ranks.index(min(ranks))]
