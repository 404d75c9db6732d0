"""The CPU back end."""

import os
import platform
from collections.abc import Sequence
from queue import Empty, SimpleQueue

from geoship.backends.openvino_graph import Builder, openvino
from geoship.backends.tiles import candidates, fitted
from geoship.heads import Cells, pick
from geoship.hulls import Hulls, Image
from geoship.models import Model


class OpenVinoDetector:
    batch_size = 1

    def __init__(self, model: Model, *, thorough: bool = False):
        self.card = model.card
        cores = os.cpu_count() or 1
        builder = Builder(model.weights, int8=not thorough and platform.machine().lower() in ("x86_64", "amd64"))
        config: dict[str, object] = {"NUM_STREAMS": cores, "INFERENCE_NUM_THREADS": cores, "ENABLE_CPU_PINNING": False}
        # Left to itself, OpenVINO takes bf16 where the processor has it, which only adds conversions to int8.
        config |= {"INFERENCE_PRECISION_HINT": "f32"} if thorough or builder.int8 else {}
        self._compiled = openvino.Core().compile_model(builder.build(), "CPU", config)
        self._idle: SimpleQueue[openvino.InferRequest] = SimpleQueue()

    def __call__(self, tiles: Sequence[Image], min_score: float) -> list[Hulls]:
        return [self._detect(tile, min_score) for tile in tiles]

    def _detect(self, tile: Image, min_score: float) -> Hulls:
        try:
            request = self._idle.get_nowait()
        except Empty:
            request = self._compiled.create_infer_request()
        outputs = request.infer(fitted(self.card, tile)[None], share_inputs=True, share_outputs=True)
        levels = [Cells(*pick(self.card.architecture, output, min_score)) for output in outputs.to_tuple()]
        self._idle.put(request)
        return candidates(self.card, [tile], levels, min_score)[0]
