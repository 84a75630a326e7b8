"""The IR's types. Vectors and structs are split into these scalars when a kernel is lowered."""

from enum import Enum

import numpy as np


class Scalar(Enum):
    BOOL = "bool"
    CHAR = "int8"
    UCHAR = "uint8"
    SHORT = "int16"
    USHORT = "uint16"
    INT = "int32"
    UINT = "uint32"
    LONG = "int64"
    ULONG = "uint64"
    HALF = "float16"
    FLOAT = "float32"
    DOUBLE = "float64"

    def __init__(self, numpy_name: str) -> None:
        self.dtype = np.dtype(numpy_name)
        self.bytes = self.dtype.itemsize
        self.is_float = self.dtype.kind == "f"
        self.is_signed = self.dtype.kind == "i"
        self.is_integer = self.dtype.kind in "iu"

    # Enum hashes its name in Python, which would dominate the interning of values.
    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.name.lower()
