"""The kernels that the real TensorRT-RTX plans for a graph. Its builder lists them in its log."""

import re
from collections import Counter
from unittest.mock import patch

from cosmos_demo.backends.tensorrt.limits import profile_for
from cosmos_demo.backends.tensorrt.runtime import bindings, compile_engine
from cosmos_demo.backends.tensorrt.versions import RTX, installed_runtime
from cosmos_demo.catalog.reasoners import REASON2_2B


def readers_of_the_past(decoder, capability):
    """How many kernels of each type take the KV cache. All but a "gemm" write it out again."""
    (trt, log), lines = bindings(RTX), []
    as_usual = log.log

    class Builder(trt.Builder):
        def create_builder_config(self):
            config = super().create_builder_config()
            config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
            return config

    def keep(self, severity, message):
        as_usual(severity, message)
        lines.extend(message.splitlines())

    with patch.object(trt, "Builder", Builder), patch.object(type(log), "log", keep):
        plan, profile = decoder.with_suffix(".listed"), profile_for(REASON2_2B)
        compile_engine(installed_runtime(RTX), capability, decoder, plan, profile, lambda _: True)
    plan.unlink()
    reader = re.compile(r"LayerType: (\w+), Inputs: .*Name: (?:keys|values)_\d+,")
    return Counter(found[1] for line in lines if (found := reader.search(line)))
