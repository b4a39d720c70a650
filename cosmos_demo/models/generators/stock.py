"""Diffusers' Cosmos3 pipeline, imported without NVIDIA's guardrail.

Diffusers imports that package wherever it is installed. It switches gradients off as it loads, and
on a server without libGL it fails, which would take generation down with it.
"""

from importlib import import_module

from diffusers.utils import import_utils

import_utils._cosmos_guardrail_available = False
_module = import_module("diffusers.pipelines.cosmos.pipeline_cosmos3_omni")

Cosmos3OmniPipeline = _module.Cosmos3OmniPipeline
preprocess_picture = _module._preprocess_conditioning_image
