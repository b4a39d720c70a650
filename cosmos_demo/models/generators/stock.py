"""A private copy of diffusers' Cosmos3 pipeline module, loaded without NVIDIA's guardrail.

Diffusers imports that package wherever it is installed. It switches gradients off as it loads, and
on a server without libGL it fails, which would take generation down with it. The copy stays out of
`sys.modules`, so a program's own `diffusers.Cosmos3OmniPipeline` still has its guardrail.
"""

from importlib.util import find_spec, module_from_spec
from typing import Any
from unittest.mock import patch

_spec: Any = find_spec("diffusers.pipelines.cosmos.pipeline_cosmos3_omni")
_module = module_from_spec(_spec)
with patch("diffusers.utils.is_cosmos_guardrail_available", return_value=False):
    _spec.loader.exec_module(_module)

Cosmos3OmniPipeline = _module.Cosmos3OmniPipeline
Cosmos3OmniPipelineOutput = _module.Cosmos3OmniPipelineOutput
CosmosActionCondition = _module.CosmosActionCondition
DOMAIN_NUMBERS = _module._EMBODIMENT_TO_DOMAIN_ID
