"""Choosing, loading and scheduling models. Importing this package does not import torch."""
