"""Measuring how well a reasoner answers."""
