"""Which processors search, and the detector that shares tiles among them."""

import ctypes
import logging
import sys
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from threading import Lock

from geoship.backends import Detector, View, load_detector
from geoship.errors import GeoshipError
from geoship.hulls import Hulls
from geoship.models import Model

log = logging.getLogger("geoship")

INSTALL = "install geoship's `torch` extra, with a CUDA build of torch"


@cache
def find_gpus(device: str) -> dict[str, str]:
    """The GPUs that `--device` may use here, as torch's name for each and an identity that all processes agree on."""
    if device == "cpu":
        return {}
    if not _has_nvidia_gpu():
        if device == "cuda":
            raise GeoshipError("--device cuda: no NVIDIA GPU is visible. Check its driver, or use --device cpu.")
        return {}
    if find_spec("torch"):
        import torch

        if count := torch.cuda.device_count():
            return {f"cuda:{index}": str(torch.cuda.get_device_properties(index).uuid) for index in range(count)}
    if device == "cuda":
        raise GeoshipError(f"--device cuda: torch is missing or cannot use the GPU. To use it, {INSTALL}.")
    log.info("Using the CPU, though there is an NVIDIA GPU. To use it, %s.", INSTALL)
    return {}


def _has_nvidia_gpu() -> bool:
    """Asks the driver, which takes far less time than importing torch."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0


class Detectors:
    """A `Detector` that has one on each device and gives each call to the least busy. They load at first need."""

    def __init__(self, model: Model, devices: Sequence[str], *, thorough: bool) -> None:
        self.card = model.card
        self._model, self._devices, self._thorough = model, devices, thorough
        self._calls: dict[str, int] = dict.fromkeys(devices, 0)
        self._loaded: dict[str, Detector] = {}
        self._lock = Lock()

    @property
    def batch_size(self) -> int:
        # A CPU's size is known without loading, so decoding can start meanwhile.
        return 1 if "cpu" in self._devices else min(each.batch_size for each in self.load().values())

    def load(self) -> dict[str, Detector]:
        with self._lock:
            if not self._loaded:
                self._loaded = {
                    device: load_detector(self._model, device, thorough=self._thorough) for device in self._devices
                }
            return self._loaded

    def __call__(self, views: Sequence[View], min_score: float) -> list[Hulls]:
        detectors = self.load()
        with self._lock:
            device = min(self._devices, key=self._calls.__getitem__)
            self._calls[device] += 1
        try:
            return detectors[device](views, min_score)
        finally:
            with self._lock:
                self._calls[device] -= 1
