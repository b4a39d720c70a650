"""Packing a dense generator into NVFP4, with scales found by calibration."""
