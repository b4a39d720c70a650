"""A packed generator of Cosmos3-Nano's shape, or a tiny one, with random weights."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import diffusers
import torch
from torch import Tensor, nn

from benchmarks.generate_memory import WAN_VAE
from benchmarks.gpu.bench import Bench
from cosmos_demo.catalog.generators import NANO_NVFP4, Generator
from cosmos_demo.models.generators.checkpoint import describe
from cosmos_demo.models.generators.parts import load_parts
from cosmos_demo.quant import PackedLinear
from cosmos_demo.quant.files import transformer_config
from cosmos_demo.quant.skeleton import build_skeleton
from cosmos_demo.quant.weight import PackedWeight
from cosmos_demo.quant.writing import linears_to_pack
from tests.support.tiny_generators import build_generator

_SCALE_BYTES = (0x70, 0x7F)  # E4M3 from 128 to 448, where a real checkpoint's scales gather.
_GLOBAL_SCALE = 2e-5  # Gives weights of about 0.02, so that activations stay finite.


class RandomGenerator:
    def __init__(self, bench: Bench) -> None:
        self._bench, folder = bench, build_generator(bench.scratch / "tiny", packed=True)
        # The pipeline's arguments other than its transformer, on the device.
        self.parts = load_parts("Random weights", folder, bench.device, bench.dtype)
        self._config = transformer_config(folder) if bench.tiny else {}
        self.row: Generator = describe(str(folder))
        if not bench.tiny:
            torch.manual_seed(0)
            with torch.device(bench.device):
                vae = diffusers.AutoencoderKLWan(**WAN_VAE)
            self.parts["vae"] = nn.Module.to(vae, bench.dtype).eval().requires_grad_(False)
            silent = sum(each.numel() for each in vae.parameters())
            self.row = replace(NANO_NVFP4, shape=replace(NANO_NVFP4.shape, codec_parameters=silent))

    def transformer(self, place: Callable[[nn.Module], nn.Module]) -> Any:
        """Always the same weights. Each part is made on the device, and then given to `place`."""
        device, dtype = self._bench.device, self._bench.dtype
        torch.manual_seed(0)
        model = build_skeleton(self._config)
        packed = set(linears_to_pack(model))
        for name, module in list(model.named_modules()):
            if name in packed:
                model.set_submodule(name, place(self._packed(*module.weight.shape)))
            elif own := dict(module.named_parameters(recurse=False)):
                for kind, parameter in own.items():
                    values = torch.empty(parameter.shape, device=device, dtype=dtype)
                    values.normal_(1.0 if "norm" in name else 0.0, 0.02)
                    setattr(module, kind, nn.Parameter(values, requires_grad=False))
                place(module)
        model.rotary_emb.to(device)
        return model.eval()

    def _packed(self, rows: int, columns: int) -> PackedLinear:
        device, dtype = self._bench.device, self._bench.dtype

        def random_bytes(low: int, high: int, width: int) -> Tensor:
            return torch.randint(low, high, (rows, width), dtype=torch.uint8, device=device)

        weight = PackedWeight(
            random_bytes(0, 256, columns // 2),
            random_bytes(*_SCALE_BYTES, columns // 16),
            torch.tensor(_GLOBAL_SCALE, device=device),
        )
        input_scale = torch.empty(columns, device=device).uniform_(0.8, 1.2)
        return PackedLinear(weight, input_scale=input_scale, dtype=dtype)


def as_dense(module: nn.Module) -> nn.Module:
    """A packed Linear as diffusers would hold it in 16 bits, with its AWQ scale folded in."""
    if not isinstance(module, PackedLinear):
        return module
    assert module.input_scale is not None
    dense = nn.Linear(module.in_features, module.out_features, bias=False, device="meta")
    dense.weight = nn.Parameter(module.dequantize() * module.input_scale, requires_grad=False)
    return dense
