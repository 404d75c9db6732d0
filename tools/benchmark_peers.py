"""What tools/benchmark.py compares geoship with. Each runs as a whole process and imports only what it needs.

usage: benchmark_peers.py floor SCENE...
       benchmark_peers.py images FOLDER
       benchmark_peers.py recode INPUT OUTPUT
       benchmark_peers.py prepare FOLDER
       benchmark_peers.py sahi|tuned FOLDER SCENE

No peer's ship weights can be had, so both run YOLO26n-obb with random ones. Only their time and memory mean anything.
"""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window, subdivide

CORES = os.process_cpu_count()
TILE, OVERLAP = 1024, 64


def floor(*scenes):
    """Decode every block once, on every core, and keep nothing."""

    def whole(scene):
        with rasterio.open(scene) as file:
            file.read([1, 2, 3])

    # A new thread loads PROJ's database again, so many scenes share one pool.
    with ThreadPoolExecutor(CORES) as pool:
        for _ in pool.map(whole, scenes) if len(scenes) > 1 else decode(scenes[0], lambda window, pixels: None):
            pass


def decode(scene, use):
    """Give each block's pixels to `use`, in threads, and yield the windows in row order as they are done."""
    local = threading.local()

    def read(window):
        with rasterio.Env(GDAL_CACHEMAX=32 << 20, GDAL_NUM_THREADS=1):
            if not hasattr(local, "file"):
                local.file = rasterio.open(scene)
            use(window, local.file.read([1, 2, 3], window=window))
        return window

    with rasterio.open(scene) as file:
        rows, columns = file.block_shapes[0]
        rows *= max(1, 256 // rows)  # Thin strips go together, or Python's overhead would raise the floor.
        windows = [
            Window(left, top, min(columns, file.width - left), min(rows, file.height - top))
            for top in range(0, file.height, rows)
            for left in range(0, file.width, columns)
        ]
        threads = 1 if file.driver in ("JPEG", "PNG") else CORES
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(read, windows)


def recode(source, target):
    """The floor of fogify: decode and encode a GeoTIFF, or every image of a folder."""
    if Path(source).is_dir():
        recode_images(source, Path(target))
        return
    with rasterio.Env(GDAL_NUM_THREADS="ALL_CPUS", GDAL_CACHEMAX=2**27), rasterio.open(source) as old:
        predictor = old.tags(ns="IMAGE_STRUCTURE").get("PREDICTOR", 1)
        with rasterio.open(target, "w", **old.profile, predictor=predictor) as new:
            for window in subdivide(Window(0, 0, old.width, old.height), max(old.block_shapes[0][0], 256), old.width):
                new.write(old.read(window=window), window=window)


def recode_images(source, target=None):
    """With no target, only decode them."""
    import cv2

    def one(number, path):
        image = cv2.imread(path, cv2.IMREAD_UNCHANGED)
        if target:
            cv2.imwrite(target / f"{number}{path.suffix}", image)

    if target:
        target.mkdir()
    paths = [path for path in Path(source).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png")]
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(one, range(len(paths)), paths))


def eight_bit(pixels):
    import cv2

    return cv2.convertScaleAbs(cv2.merge(list(pixels)), alpha=1 if pixels.dtype == np.uint8 else 255 / 3000)


def prepare(folder):
    import openvino
    import torch
    from ultralytics import settings
    from ultralytics.nn.tasks import OBBModel

    settings.update({"sync": False})
    torch.manual_seed(0)
    network = OBBModel("yolo26n-obb.yaml", nc=1, verbose=False).train()
    # Unsettled batch norms leave denormal numbers, which would slow the peers unfairly.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        for _ in range(3):
            network(torch.rand(2, 3, 320, 320))
        # So would merging the thousands of boxes that random weights see in real pixels. These find nothing.
        head = network.model[-1]
        for classifier in [*head.cv3, *head.one2one_cv3]:
            classifier[-1].weight.zero_()
            classifier[-1].bias.fill_(-10)
    torch.save({"model": network.eval(), "train_args": {"task": "obb"}}, f"{folder}/peer.pt")

    # Ultralytics' own export to OpenVINO needs `torch.jit`, which torch no longer has.
    network, example = network.fuse(verbose=False).requires_grad_(False), torch.zeros(1, 3, TILE, TILE)
    head.export, head.format = True, "openvino"
    network(example)
    exported = openvino.convert_model(torch.export.export(network, (example,)), input=[list(example.shape)])
    steps = openvino.preprocess.PrePostProcessor(exported)
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255)
    openvino.save_model(steps.build(), f"{folder}/peer.xml")


def sahi(folder, scene):
    """SAHI with Ultralytics as installed, on the scene read whole."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained("ultralytics", model_path=f"{folder}/peer.pt", device="cpu")
    with rasterio.open(scene) as file:
        image = eight_bit(file.read([1, 2, 3]))
    get_sliced_prediction(image, model, 640, 640, overlap_height_ratio=0.2, overlap_width_ratio=0.2, verbose=0)


def tuned(folder, scene):
    """The same network in OpenVINO, a stream for each core, fed by threaded block reads. No merge and no output."""
    import openvino

    # OpenVINO takes bf16 where the processor has it.
    config = {"NUM_STREAMS": CORES, "INFERENCE_NUM_THREADS": CORES}
    requests = openvino.AsyncInferQueue(openvino.Core().compile_model(f"{folder}/peer.xml", "CPU", config))
    with rasterio.open(scene) as file:
        height, width = file.shape
    image = np.zeros((max(height, TILE), max(width, TILE), 3), np.uint8)
    tops, lefts = ([*range(0, size - TILE, TILE - OVERLAP), size - TILE] for size in image.shape[:2])

    def keep(window, pixels):
        image[window.toslices()] = eight_bit(pixels)

    for window in decode(scene, keep):
        (_, bottom), (_, right) = window.toranges()
        while tops and right == width and min(tops[0] + TILE, height) <= bottom:
            top = tops.pop(0)
            for left in lefts:
                requests.start_async(image[None, top : top + TILE, left : left + TILE])
    requests.wait_all()


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    floors = {"floor": floor, "images": recode_images, "recode": recode}
    if name not in floors:
        # Ultralytics and OpenVINO both report their use over the network unless they are kept from it.
        os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": arguments[0]}
        sys.modules["openvino_telemetry"] = None
    if name == "tuned":
        sys.modules["openvino.tools.ovc"] = None  # The model converter, which is slow to import.
    {**floors, "prepare": prepare, "sahi": sahi, "tuned": tuned}[name](*arguments)
