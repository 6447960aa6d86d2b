"""Choose what executes the network: OpenVINO on the CPU, or torch on a CUDA GPU where that is faster."""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import tee
from typing import Protocol

import numpy as np

from floodvit.errors import DeviceError, InputError
from floodvit.model.checkpoint import Checkpoint

DEVICES = r"auto|cpu|cuda(:\d+)?"
RUNTIMES = ("auto", "openvino", "torch")
PRECISIONS = ("auto", "float32")
_GPU_REST_S = 120
#: About what importing torch, building the network and starting CUDA take. The CPU's path needs none of that.
_GPU_START_S = 10
_TRIAL_TILES = 4


class Runtime(Protocol):
    name: str
    warnings: tuple[str, ...]  #: why it is not the runtime that the hardware seemed to offer

    def __call__(self, tiles: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Probabilities (output, tile, tile) for each encoded (channel, tile, tile) tile, in order."""


def open_runtime(
    checkpoint: Checkpoint, runtime: str = "auto", device: str = "auto", precision: str = "auto"
) -> Runtime:
    """The device ``auto`` is a `FasterDevice`. A GPU that was asked for by name raises `DeviceError` if it fails."""
    on = partial(_open, checkpoint, runtime, precision == "auto")
    if device == "auto":
        if runtime == "openvino" or not _nvidia_driver():
            return on("cpu")
        card = checkpoint.card
        return FasterDevice(partial(on, "cuda"), on("cpu"), (len(card.channels), card.tile, card.tile))
    if device != "cpu" and (runtime == "openvino" or int(device.partition(":")[2] or 0) >= _gpu_count()):
        raise InputError(f"segment.device={device}", "this runtime finds no such GPU", "Use --device auto")
    return on(device)


def _open(checkpoint: Checkpoint, runtime: str, reduced: bool, device: str) -> Runtime:
    if device == "cpu" and runtime != "torch":
        from floodvit.model.openvino_runtime import OpenVinoRuntime

        return OpenVinoRuntime(checkpoint, reduced)
    from floodvit.model.network import load_network
    from floodvit.model.torch_runtime import TorchRuntime, device_errors

    network = load_network(checkpoint)
    with device_errors(device):
        return TorchRuntime(network.to(device), checkpoint.card.tile, reduced)


class FasterDevice:
    """The CPU, until it is told to `expect` enough work to repay starting a GPU. Then the GPU, if a trial shows that
    it is faster, and for as long as it works. One that failed is tried again later: it may have been busy."""

    def __init__(self, open_gpu: Callable[[], Runtime], cpu: Runtime, tile_shape: tuple[int, int, int]) -> None:
        self._gpu, self._cpu, self._tile_shape = cache(open_gpu), cpu, tile_shape
        self._seconds_a_tile: Callable[..., float] = cache(self._trial)
        self._tiles_done, self._is_worth_starting, self._resting_until = 0, False, 0.0
        self.name, self.warnings = cpu.name, cpu.warnings

    def expect(self, tiles: int) -> None:
        """Say about how many tiles the next scene has. Those of earlier scenes count too, since more may follow."""
        on_cpu = (self._tiles_done + tiles) * self._seconds_a_tile(self._cpu)
        self._is_worth_starting = self._is_worth_starting or (on_cpu > _GPU_START_S and _gpu_count() > 0)

    def __call__(self, tiles: Iterable[np.ndarray]) -> list[np.ndarray]:
        if self._is_worth_starting and time.monotonic() >= self._resting_until:
            tiles, again = tee(tiles)
            try:
                faster = min(self._cpu, self._gpu(), key=self._seconds_a_tile)
                answers = faster(tiles)
                self.name, self.warnings = faster.name, faster.warnings
                return answers
            except DeviceError as error:
                tiles, self._resting_until = again, time.monotonic() + _GPU_REST_S
                cause = str(error).rpartition(". ")[0]
                self.name, self.warnings = self._cpu.name, (f"The CPU was used: {cause}.", *self._cpu.warnings)
        answers = self._cpu(tiles)
        self._tiles_done += len(answers)
        return answers

    def _trial(self, runtime: Runtime) -> float:
        """The seconds that a tile takes, with enough of them to fill the cores. The first round only warms up."""
        tiles = [np.zeros(self._tile_shape, np.float32)] * max(_TRIAL_TILES, os.cpu_count() or 1)
        runtime(tiles)
        start = time.perf_counter()
        runtime(tiles)
        return (time.perf_counter() - start) / len(tiles)


def _nvidia_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def _gpu_count() -> int:
    """Importing torch takes seconds, so it is asked only once NVIDIA's driver has started."""
    if (driver := _nvidia_driver()) is None or driver.cuInit(0) != 0:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
