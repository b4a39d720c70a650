"""95% intervals that hold up with few answers, and near 0% or 100%."""

import math

# Of the normal distribution, for 95%.
_Z = 1.96


def wilson_interval(right: int, asked: int) -> tuple[float, float]:
    centre = (right + _Z**2 / 2) / (asked + _Z**2)
    reach = _Z * math.sqrt(right * (asked - right) / asked + _Z**2 / 4) / (asked + _Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def paired_interval(gained: int, lost: int, asked: int) -> tuple[float, float]:
    """Of the change in accuracy between two models that were asked the same questions.

    Only the second got `gained` right, and only the first got `lost` right. This is Bonett and
    Price's interval: adding one to each keeps it from shrinking to a point when both are zero.
    """
    up, down = (gained + 1) / (asked + 2), (lost + 1) / (asked + 2)
    reach = _Z * math.sqrt((up + down - (up - down) ** 2) / (asked + 2))
    return max(-1.0, up - down - reach), min(1.0, up - down + reach)
