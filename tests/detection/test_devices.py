"""Choosing devices, with stand-ins for GPUs wherever there is none."""

import logging
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import geoship
from geoship.detection import devices, worker
from geoship.models import load_model

HARBOUR = Path(__file__).parents[2] / "examples" / "harbour.tif"
GPUS = {"cuda:0": "GPU-a", "cuda:1": "GPU-b"}


@pytest.fixture
def machine(monkeypatch):
    """Pretend to have, or to lack, NVIDIA's driver and a torch that sees so many GPUs."""

    def machine(*, driver, gpus):
        cuda = SimpleNamespace(
            device_count=lambda: gpus, get_device_properties=lambda index: SimpleNamespace(uuid=GPUS[f"cuda:{index}"])
        )
        monkeypatch.setattr(devices, "_has_nvidia_gpu", lambda: driver)
        monkeypatch.setattr(devices, "find_spec", lambda _: gpus is not None)
        monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda) if driver and gpus is not None else None)

    devices.find_gpus.cache_clear()
    yield machine
    devices.find_gpus.cache_clear()


def test_without_a_gpu_auto_is_the_cpu_in_silence_and_cuda_is_refused(machine, caplog):
    machine(driver=False, gpus=0)
    with caplog.at_level(logging.INFO, "geoship"):
        assert (devices.find_gpus("auto"), caplog.messages) == ({}, [])
    with pytest.raises(geoship.GeoshipError, match="no NVIDIA GPU"):
        devices.find_gpus("cuda")


@pytest.mark.parametrize("gpus", [None, 0], ids=["no-torch", "cpu-torch"])
def test_a_gpu_that_torch_cannot_use_gets_one_line(machine, caplog, gpus):
    machine(driver=True, gpus=gpus)
    with caplog.at_level(logging.INFO, "geoship"):
        assert devices.find_gpus("auto") == devices.find_gpus("auto") == {}
    (line,) = caplog.messages
    assert "`torch` extra" in line
    with pytest.raises(geoship.GeoshipError, match="`torch` extra"):
        devices.find_gpus("cuda")


def test_one_process_shares_tiles_among_all_its_gpus(machine, model, monkeypatch):
    machine(driver=True, gpus=2)
    assert (devices.find_gpus("auto"), devices.find_gpus("cpu")) == (GPUS, {})
    together = threading.Barrier(2, timeout=60)

    def load(_, device, thorough):
        return lambda *_: (together.wait(), device)[1]

    monkeypatch.setattr(devices, "load_detector", load)
    detectors = devices.Detectors(load_model(model), list(GPUS), thorough=False)
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(detectors, [[], []], [0.5, 0.5])) == set(GPUS)


@pytest.mark.parametrize(("device", "third"), [("auto", {"cpu"}), ("cuda", set(GPUS))])
def test_each_worker_of_a_machine_takes_its_own_gpu(machine, tmp_path, monkeypatch, device, third):
    machine(driver=True, gpus=2)
    held, claim = [], worker.claim_gpu.__wrapped__
    # Each call stands for a new process, which has no cache and keeps its lock.
    monkeypatch.setattr(worker, "claim_gpu", lambda *what: held.append(claim(*what)) or held[-1])
    chosen = [worker.choose_device(device, tmp_path, f"worker{number}") for number in range(3)]
    assert (chosen[:2], chosen[2] in third) == (list(GPUS), True)
    held[0][1].release()
    assert worker.choose_device(device, tmp_path, "restarted") == "cuda:0"


@pytest.mark.skipif(not devices._has_nvidia_gpu(), reason="no NVIDIA GPU")
def test_cuda_finds_the_ships_that_the_cpu_does():
    cpu, cuda = (geoship.detect(HARBOUR, device=device, thorough=True) for device in ("cpu", "cuda"))
    assert len(cpu) == len(cuda) > 0
    assert cpu.geometry.union_all().contains(cuda.geometry.representative_point()).all()
