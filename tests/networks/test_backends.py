import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch
from msgspec.structs import replace
from small_networks import DESIGNS

from geoship import layers
from geoship.backends import View, detect_image, load_detector
from geoship.backends.openvino import OpenVinoDetector
from geoship.backends.openvino_graph import rounded
from geoship.backends.torch import TorchDetector
from geoship.cards import Card
from geoship.errors import GeoshipError
from geoship.models import Model, load_model
from geoship.networks import Network, as_input
from geoship.networks.export import export

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 70, 90, 3), np.uint8)
TILES = list(map(View, PIXELS))


def random_model(name):
    torch.manual_seed(0)
    design = DESIGNS[name]
    if design.head == "anchors":
        design = replace(design, anchors=tuple((5.0 + 3 * i, 20.0 - i) for i in range(6)))
    network = Network(design, 2)
    examples = {layers.FIRST: [as_input(torch.from_numpy(PIXELS[:, :64, :64]))]}
    if design.second_look:
        examples[layers.SECOND] = [examples[layers.FIRST][0][:, :, :48]]
    with torch.no_grad():
        for value in network.parameters():
            value += 0.2 * torch.randn_like(value) * (value.ndim == 1)
        for _ in range(60):  # settles the batch norms
            for look, (batch,) in examples.items():
                getattr(network, look)(batch)
        if design.second_look:  # or no cell would get one
            network.outputs[0].bias.view(4, -1)[:, 6:] += 3
    return Model(
        Card(name=name, classes=("ship", "barge"), architecture=design, chip_scale=1.25),
        export(network.eval(), examples),
    )


def table(hulls):
    return np.column_stack([hulls.centres, hulls.length, hulls.beam, np.sin(2 * hulls.angle), hulls.score, hulls.label])


@pytest.mark.parametrize("name", DESIGNS)
def test_the_exported_model_agrees_with_torch(name):
    model = random_model(name)
    (exported,) = load_detector(model, thorough=True)(TILES[:1], 1e-5)
    (original,) = TorchDetector.load(model, "cpu", thorough=True)(TILES[:1], 1e-5)
    assert len(original) > 20
    np.testing.assert_allclose(table(exported), table(original), rtol=2e-3, atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("name", DESIGNS)
def test_cuda_agrees_with_the_cpu(name):
    model = random_model(name)
    on_gpu, on_cpu = (load_detector(model, device, thorough=True)(TILES, 1e-5) for device in ("cuda", "cpu"))
    for gpu, cpu in zip(on_gpu, on_cpu, strict=True):
        best = cpu[np.argsort(-cpu.score)[:10]]
        assert np.abs(table(best)[:, None] - table(gpu)).max(axis=2).min(axis=1) == pytest.approx(0, abs=0.05)


def harbour():
    with rasterio.open(Path(__file__).parents[2] / "examples" / "harbour.tif") as file:
        return np.ascontiguousarray(file.read().transpose(1, 2, 0))


def test_reduced_precision_finds_the_ships_of_full_precision():
    full, fast = (detect_image(load_detector(load_model(), thorough=each), harbour(), 0.2, 3) for each in (True, False))
    sure = full[full.score > 0.5]
    apart = np.linalg.norm(sure.centres[:, None] - fast.centres, axis=2)
    assert len(sure) > 10 and (apart.min(axis=1) < 0.1 * sure.length + 1).all()
    assert fast.score[apart.argmin(axis=1)] == pytest.approx(sure.score, abs=0.05)


@pytest.mark.parametrize(("shape", "window"), [((8, 5, 3, 3), (2, 3)), ((8, 40, 1, 1), 1)])
def test_rounding_a_kernel_keeps_its_answer_to_flat_water(shape, window):
    kernel = np.random.default_rng(0).uniform(-63, 63, shape)
    kernel[0] = 0
    whole = rounded(kernel)
    assert (whole == whole.astype(int)).all() and np.abs(whole - kernel).max() < 1
    assert np.abs((whole - kernel).sum(window)).max() <= 0.5


def test_a_tile_gives_the_same_whatever_came_before_it():
    first, second = OpenVinoDetector(load_model()), OpenVinoDetector(load_model())
    (alone,), (_, after) = first([View(harbour())], 0.2), second([TILES[0], View(harbour())], 0.2)
    assert len(alone) > 10
    np.testing.assert_array_equal(table(alone), table(after))


def test_batches_shrink_until_they_fit_in_memory():
    detector = TorchDetector.load(random_model("hulls"), "cpu", thorough=True)
    expected, room = detector(TILES, 1e-3), 2

    def run_out(network, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError

    detector._network.register_forward_pre_hook(run_out)
    detector.batch_size = 4
    for found, alone in zip(detector(TILES, 1e-3), expected, strict=True):
        np.testing.assert_allclose(table(found), table(alone), atol=1e-3)
    assert detector.batch_size == 2
    room = 0
    with pytest.raises(GeoshipError, match="--device cpu"):
        detector(TILES, 1e-3)


def test_the_cpu_back_end_loads_neither_torch_nor_telemetry():
    code = "import sys, geoship.backends.openvino; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "openvino" in loaded
    assert not [name for name in loaded if name == "torch" or "telemetry" in name]
