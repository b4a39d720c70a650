"""Pocket Drive: the miniature with action heads."""
