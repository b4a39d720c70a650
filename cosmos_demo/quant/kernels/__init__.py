"""Kernels that unpack a weight, multiply by a packed one, or pack one, and the choice of them."""
