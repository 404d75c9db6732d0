"""The CPU back end."""

import os
import platform
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from threading import Lock

from geoship.backends.openvino_graph import Builder, openvino
from geoship.backends.tiles import candidates, fitted
from geoship.heads import Cells, pick
from geoship.hulls import Hulls, Image
from geoship.models import Model

ANY_SHAPE = (-1, -1)
LARGE_PX = 800
"""A tile this large is most likely one of many alike, and a network compiled for one shape is faster."""


class OpenVinoDetector:
    batch_size = 1

    def __init__(self, model: Model, *, thorough: bool = False):
        self.card = model.card
        self._builder = Builder(model.weights, int8=not thorough and platform.machine().lower() in ("x86_64", "amd64"))
        cores = os.cpu_count() or 1
        self._config: dict[str, object] = {"NUM_STREAMS": cores, "INFERENCE_NUM_THREADS": cores}
        self._config["ENABLE_CPU_PINNING"] = False
        # Left to itself, OpenVINO takes bf16 where the processor has it, which only adds conversions to int8.
        if thorough or self._builder.int8:
            self._config["INFERENCE_PRECISION_HINT"] = "f32"
        self._core, self._compiling = openvino.Core(), Lock()
        self._compiled: dict[tuple[int, int], tuple[openvino.CompiledModel, SimpleQueue[openvino.InferRequest]]] = {}

    def __call__(self, tiles: Sequence[Image], min_score: float) -> list[Hulls]:
        return [self._detect(tile, min_score) for tile in tiles]

    def _detect(self, tile: Image, min_score: float) -> Hulls:
        image = fitted(self.card, tile)
        compiled, idle = self._compile(*image.shape[:2])
        try:
            request = idle.get_nowait()
        except Empty:
            request = compiled.create_infer_request()
        outputs = request.infer(image[None], share_inputs=True, share_outputs=True)
        levels = [Cells(*pick(self.card.architecture, output, min_score)) for output in outputs.to_tuple()]
        idle.put(request)
        return candidates(self.card, [tile], levels, min_score)[0]

    def _compile(self, rows: int, columns: int) -> tuple[openvino.CompiledModel, SimpleQueue[openvino.InferRequest]]:
        """At most twice: for the first tile's shape if that is large, and for any shape. In int8 both agree exactly."""
        with self._compiling:
            own = (rows, columns) in self._compiled
            own |= self._builder.int8 and not self._compiled and min(rows, columns) >= LARGE_PX
            shape = (rows, columns) if own else ANY_SHAPE
            if shape not in self._compiled:
                compiled = self._core.compile_model(self._builder.build(*shape), "CPU", self._config)
                self._compiled[shape] = compiled, SimpleQueue()
            return self._compiled[shape]
