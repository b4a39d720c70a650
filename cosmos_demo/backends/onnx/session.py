"""Every call into onnxruntime."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from torch import Tensor

from cosmos_demo.graphs.writer import TYPES
from cosmos_demo.run import Report

_POLL_SECONDS = 0.25
_ONLY_FATAL = 4


class Session:
    def __init__(self, graph: Path) -> None:
        options = onnxruntime.SessionOptions()
        # One setting, such as OMP_NUM_THREADS, then limits both libraries.
        options.intra_op_num_threads = torch.get_num_threads()
        # Between runs, its threads must leave the cores to torch and the page.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Each input length would get a buffer of its own, and keep it.
        options.enable_mem_pattern = False
        # It would print each error as well as raise it.
        options.log_severity_level = _ONLY_FATAL
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._seconds_a_row = 0.0

    def binding(self) -> "Binding":
        return Binding(self._session.io_binding())

    def run(self, binding: "Binding") -> None:
        self._session.run_with_iobinding(binding.native)

    def run_watched(self, binding: "Binding", rows: int, on_step: Report) -> None:
        """For a long run. `on_step` hears the estimated fraction done, and may raise to end it."""
        on_step(0.0)
        options, started = onnxruntime.RunOptions(), time.perf_counter()
        options.log_severity_level, expected = _ONLY_FATAL, self._seconds_a_row * rows
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(self._session.run_with_iobinding, binding.native, options)
            try:
                while not wait([running], _POLL_SECONDS).done:
                    on_step(min(1.0, (time.perf_counter() - started) / expected) if expected else 0)
            finally:
                options.terminate = not running.done()
        running.result()
        self._seconds_a_row = (time.perf_counter() - started) / rows


class Binding:
    """Tensors that a graph reads and writes in place."""

    def __init__(self, native: Any) -> None:
        self.native = native
        # onnxruntime holds only their addresses.
        self._tensors: dict[str, Tensor] = {}

    def bind(self, inputs: dict[str, Tensor], outputs: dict[str, Tensor]) -> None:
        for tensors, bind in ((inputs, self.native.bind_input), (outputs, self.native.bind_output)):
            for name, tensor in tensors.items():
                assert tensor.is_contiguous(), name
                self._tensors[name] = tensor
                bind(name, "cpu", 0, TYPES[tensor.dtype], tuple(tensor.shape), tensor.data_ptr())
