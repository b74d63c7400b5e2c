"""How kernels are compiled and cached, and the machine-level helpers that they share.

Kernels never allocate: Python owns every array. That spares them reference counting, and lets
them run without the GIL.
"""

import contextlib
import ctypes
import functools
import hashlib
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any  # one element of a structured array; writes to its fields reach the array
Function = TypeVar("Function", bound=Callable[..., Any])
wide = cast(Callable[[Any], int], np.int64)  # in a kernel, int() keeps a narrow or unsigned type

_PACKAGE = Path(__file__).parent
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _source_digest(path: Path) -> str:
    """Covers a module and all that it imports from this package, as kernels inline across modules."""
    source = path.read_bytes()
    imported = re.findall(r"^from liverank\.([\w.]+) import", source.decode(), re.MULTILINE)
    digests = [_source_digest(_PACKAGE / f"{name.replace('.', '/')}.py") for name in imported]
    return hashlib.sha256(source + "".join(digests).encode()).hexdigest()[:16]


class _Locator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Files machine code in the user's cache folder, so that the install may be read-only."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], path: str) -> "_Locator":
        return cls(function, path)

    def get_source_stamp(self) -> str:
        return _source_digest(Path(self._py_file))

    def get_cache_path(self) -> str:
        user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        folder = os.environ.get("LIVERANK_CACHE") or os.path.join(user_cache, "liverank")
        return os.path.join(folder, f"{numba.__version__}-{self.get_source_stamp()}")


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("liverank").warning("liverank is compiling its kernels; later runs skip this.")


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = type("_Impl", (caching.CompileResultCacheImpl,), {"_locator_classes": [_Locator]})

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            # Not `load_overload`, which first imports all that compiling needs, for half a second.
            if loaded := self._load_overload(signature, context):
                return loaded
        _announce_compiling()

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # an unwritable cache only costs time
            super().save_overload(signature, result)


def kernel(function: Function, nogil: bool = True) -> Function:
    """A compiled function that Python calls."""
    dispatcher = numba.njit(nogil=nogil, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def hot_kernel(function: Function, nogil: bool = True) -> Function:
    """A kernel whose arguments must have the same types, dtypes and contiguity in every call.

    Only the first call works them out, which takes numba about a microsecond for each array.
    """
    dispatcher: Any = kernel(function, nogil)
    entry_point = None

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        entry_point = entry_point or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return cast(Function, call)


def brief_kernel(function: Function) -> Function:
    """A hot kernel that keeps the GIL, as getting it back could take longer than its work."""
    return hot_kernel(function, nogil=False)


def _inner(function: Function, forceinline: bool) -> Function:
    dispatcher = numba.njit(no_cpython_wrapper=True, forceinline=forceinline, **_OPTIONS)(function)
    # Numba would compile a copy for each constant that is passed in.
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template_for(
        tuple(map(numba.types.unliteral, kinds)), named
    )
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """A small compiled function that only other compiled functions may call."""
    return _inner(function, forceinline=True)


def subroutine(function: Function) -> Function:
    """Like `inline`, but compiled once and called: for long or seldom-run code."""
    return _inner(function, forceinline=False)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Starts loading array[index] into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        for_reading, keep_close, data_cache = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, for_reading, keep_close, data_cache])

    return numba.void(array, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def floor_log2(typing_context: Any, number: Any) -> Any:
    """The position of the highest set bit; -1 for 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(64)(63), builder.ctlz(arguments[0], cgutils.false_bit))

    return numba.int64(numba.int64), generate


def resized(array: Array, size: int, used: int | None = None) -> Array:
    """A zero-padded copy. Padding takes no memory until it is written."""
    larger = np.zeros((size, *array.shape[1:]), array.dtype)
    # As bytes, because numpy copies records field by field.
    larger[: len(array[:used])].view(np.uint8)[:] = array[:used].view(np.uint8)
    return larger


def records(size: int, **fields: type) -> Array:
    return np.zeros(size, np.dtype(list(fields.items()), align=True))


def fields_of(single_record: Array) -> Any:
    """Reads and writes its fields as attributes with Python values, several times quicker than numpy."""
    return _structure(single_record.dtype).from_buffer(single_record)


@functools.cache
def _structure(record: np.dtype[np.void]) -> Any:
    fields = [(name, np.ctypeslib.as_ctypes_type(record[name])) for name in record.names or ()]
    return type("Fields", (ctypes.Structure,), {"_fields_": fields})


def read_only(values: Any, dtype: type) -> Array:
    """Callers' arrays in one form, as numba compiles anew for each layout and writability."""
    # A view, as the caller's own array must stay writable.
    array: Array = (
        np.array(values, dtype) if type(values) is list else np.ascontiguousarray(values, dtype).view()
    )
    array.setflags(False)  # type: ignore[call-arg]  # `write`; the keyword doubles the time
    return array
