"""Maps the GPU memory that an engine lends, and copies out of it, through the CUDA driver.

PyTorch can open only the handles that it made itself, so the few calls needed go through ctypes.
They run in the device's primary context, which is the one that PyTorch uses.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache

LAZY_ENABLE_PEER_ACCESS = 1  # the only flag, and required


class DriverError(RuntimeError):
    pass


class _Handle(ctypes.Structure):
    _fields_ = [("reserved", ctypes.c_ubyte * 64)]


@cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:  # as under ROCm, whose devices PyTorch also calls "cuda"
        raise DriverError(str(error)) from error


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        name = c_char_p()
        _driver().cuGetErrorName(status, byref(name))
        raise DriverError(f"{function} failed: {(name.value or b'').decode()} ({status})")


class Gpu:
    """One of this process's GPUs, by PyTorch's number for it."""

    def __init__(self, index: int) -> None:
        device, uuid, self._context = c_int(), (ctypes.c_ubyte * 16)(), c_void_p()
        _call("cuInit", 0)
        _call("cuDeviceGet", byref(device), index)
        _call("cuDeviceGetUuid_v2", byref(uuid), device)
        _call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self.uuid = bytes(uuid).hex()

    @contextmanager
    def current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", byref(c_void_p()))


@cache
def find_gpu(index: int) -> Gpu:
    return Gpu(index)


class LentBuffer:
    def __init__(self, gpu: Gpu, handle: bytes) -> None:
        self.handle = handle
        self._gpu = gpu
        self._address = c_uint64()
        with gpu.current():
            _call(
                "cuIpcOpenMemHandle_v2",
                byref(self._address),
                _Handle.from_buffer_copy(handle),
                LAZY_ENABLE_PEER_ACCESS,
            )

    def copy_out(self, copies: Iterable[tuple[int, int, int]], stream: int) -> None:
        """Starts each copy: (the address to write, the offset to read, the bytes)."""
        with self._gpu.current():
            for address, offset, size in copies:
                source = c_uint64(self._address.value + offset)
                _call(
                    "cuMemcpyDtoDAsync_v2",
                    c_uint64(address),
                    source,
                    c_size_t(size),
                    c_void_p(stream),
                )

    def close(self) -> None:
        with self._gpu.current():
            _call("cuIpcCloseMemHandle", self._address)
