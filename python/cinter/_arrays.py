"""What the native module leaves to NumPy: rare conversions, and arrays of any type."""

import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from cinter._native import Error, new_bytes


def empty(shape: Sequence[int], dtype: npt.DTypeLike = np.float32) -> npt.NDArray[Any]:
    """As NumPy's, but aligned to 64 bytes and on huge pages, which kernels read fastest."""
    return new_bytes(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)


def to_array(name: str, value: object, declared_type: str) -> tuple[npt.NDArray[Any], bool]:
    """Returns an array that DLPack can describe, and whether its elements are bfloat16's bits.

    Lists and Python's numbers take the declared type. All else has a type of its own, and keeps it.
    """
    untyped = isinstance(value, list | tuple) or type(value) in (bool, int, float)
    try:
        array = np.asarray(value, declared_type if untyped else None)
    except (OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"input '{name}' is no array of {declared_type}: {error}") from error
    if array.dtype == ml_dtypes.bfloat16:
        return np.require(array.view(np.uint16), requirements=["C", "A"]), True
    if array.dtype.kind not in "biuf" or array.itemsize > 8 or array.dtype.isbuiltin == 2:
        raise Error(
            f"input '{name}' has the wrong type: it holds {array.dtype},"
            f" but the model takes {declared_type}"
        )
    return np.array(array, array.dtype.newbyteorder("="), order="C"), False


def view_as_bfloat16(bits: npt.NDArray[np.uint16]) -> npt.NDArray[Any]:
    return bits.view(ml_dtypes.bfloat16)
