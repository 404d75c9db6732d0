"""The CPU back end."""

import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from threading import Lock

import numpy as np

from geoship import layers
from geoship.backends.openvino_graph import Builder, openvino
from geoship.backends.tiles import View, candidates, cell_threshold, fitted
from geoship.heads import Cells, pick
from geoship.hulls import Floats, Hulls, Image
from geoship.models import Model

ANY_SHAPE = (1, -1, -1)
LARGE_PX = 800
"""A tile this large is most likely one of many alike, and a network compiled for one shape is faster."""
LOOKS_AT_ONCE = 4

# OpenVINO fills its tables of NumPy's types at first use, and deadlocks if two threads do so at once.
openvino.Tensor(np.zeros(1, openvino.Type.u8.to_dtype()))


class OpenVinoDetector:
    batch_size = 1

    def __init__(self, model: Model, *, thorough: bool = False):
        self.card, self._thorough, core = model.card, thorough, openvino.Core()
        self._first = _Runner(core, model, layers.FIRST, thorough)
        if self.card.architecture.second_look:
            self._second = _Runner(core, model, layers.SECOND, thorough)

    def __call__(self, views: Sequence[View], min_score: float) -> list[Hulls]:
        return [self._detect(view, min_score) for view in views]

    def _detect(self, view: View, min_score: float) -> Hulls:
        image, threshold = fitted(self.card, view.pixels), cell_threshold(self.card, min_score, thorough=self._thorough)
        with self._first.run(image[None]) as outputs:
            levels = [Cells(*pick(self.card.architecture, output, threshold)) for output in outputs]
        return candidates(self.card, view, image, levels, self._look, min_score)

    def _look(self, crops: Image) -> Floats:
        values = []
        for batch in np.resize(crops, (-(-len(crops) // LOOKS_AT_ONCE), LOOKS_AT_ONCE, *crops.shape[1:])):
            with self._second.run(batch) as (output,):
                values.append(output[:, 0, 0].copy())
        return np.concatenate(values)[: len(crops)]


class _Runner:
    """One network, compiled at first need, with a request for each thread that is using it."""

    def __init__(self, core: openvino.Core, model: Model, look: str, thorough: bool):
        int8 = not thorough and platform.machine().lower() in ("x86_64", "amd64")
        self._core, self._builder, self._compiling = core, Builder(model.weights, look, int8=int8), Lock()
        cores = os.cpu_count() or 1
        self._config: dict[str, object] = {"NUM_STREAMS": cores, "INFERENCE_NUM_THREADS": cores}
        self._config["ENABLE_CPU_PINNING"] = False
        # Left to itself, OpenVINO takes bf16 where the processor has it, which only adds conversions to int8.
        if thorough or self._builder.int8:
            self._config["INFERENCE_PRECISION_HINT"] = "f32"
        self._compiled: dict[tuple[int, ...], tuple[openvino.CompiledModel, SimpleQueue[openvino.InferRequest]]] = {}

    @contextmanager
    def run(self, images: Image) -> Iterator[tuple[Floats, ...]]:
        """The outputs are the request's own memory, so they hold only inside the block."""
        compiled, idle = self._compile(images.shape[:3])
        try:
            request = idle.get_nowait()
        except Empty:
            request = compiled.create_infer_request()
        yield request.infer(images, share_inputs=True, share_outputs=True).to_tuple()
        idle.put(request)

    def _compile(self, shape: tuple[int, ...]) -> tuple[openvino.CompiledModel, SimpleQueue[openvino.InferRequest]]:
        """At most twice: for the first tile's shape if that is large, and for any shape. In int8 both agree exactly."""
        with self._compiling:
            own = shape in self._compiled or shape[0] == LOOKS_AT_ONCE
            own |= self._builder.int8 and not self._compiled and min(shape[1:]) >= LARGE_PX
            shape = shape if own else ANY_SHAPE
            if shape not in self._compiled:
                compiled = self._core.compile_model(self._builder.build(*shape), "CPU", self._config)
                self._compiled[shape] = compiled, SimpleQueue()
            return self._compiled[shape]
