"""Answering questions about a clip: prompts, the clip cache and the decode loop."""
