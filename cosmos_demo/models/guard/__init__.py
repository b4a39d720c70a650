"""Guardrails: screen a prompt before generating, and blur faces afterwards."""
