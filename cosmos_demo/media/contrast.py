"""Make visible what would come out blank: depth or thermal data, and white on transparency."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

WHITE, GREY = 255, 96
_SAMPLE_PIXELS = 2**17
_NEARLY_WHITE = 224
# An extreme value this many times beyond all the others marks pixels that have no reading.
_NO_DATA_RATIO = 4
# Outliers are at most this percentage at each end, and this many spans away from the rest.
_OUTLIER_PERCENT, _OUTLIER_SPANS = 3, 3


@dataclass(frozen=True)
class Contrast:
    """How a file's values become 8-bit colour. One serves all its frames, so none flickers."""

    # The values shown as black and as white, if the format's own range would hide the picture.
    levels: tuple[float, float] | None = None
    # The shade behind whatever is transparent.
    background: int = WHITE
    # What to tell the user, after the file's name.
    note: str = ""

    def warnings(self, name: str) -> list[str]:
        return [f"{name} {self.note}"] if self.note else []


UNCHANGED = Contrast()


def subsample(pixels: np.ndarray) -> np.ndarray:
    """Enough of a frame to judge its contrast by."""
    step = math.ceil(math.sqrt(pixels.shape[0] * pixels.shape[1] / _SAMPLE_PIXELS))
    return pixels[::step, ::step].reshape(-1, *pixels.shape[2:]).copy()


def for_high_bits(samples: Sequence[np.ndarray], full_scale: float) -> Contrast:
    """For grey or RGB samples in a format whose white is `full_scale`. Photos are left alone."""
    pixels = np.concatenate(samples).astype(np.float64)
    is_colour = pixels.ndim == 2 and not np.allclose(pixels, pixels[:, :1], 0.01, equal_nan=True)
    values = pixels[:, 0] if pixels.ndim == 2 and not is_colour else pixels
    values = values[np.isfinite(values)]
    if not values.size or values.min() == values.max():
        return UNCHANGED
    valid = _without_no_data(values, full_scale)
    low, high = _fence(valid, _OUTLIER_PERCENT, _OUTLIER_SPANS)
    below, above = valid < low, valid > high
    # In a photo, outliers can be the subject, such as the moon in a dark sky.
    subject = np.ones(valid.size, bool)
    for outliers in (below, above):
        subject[outliers] = is_colour or _varies_smoothly(valid[outliers])
    if _is_visible(*_range_in_use(valid[subject], values), full_scale, is_colour):
        return UNCHANGED
    black, white = _range_in_use(valid[~(below | above)], values)
    # Room is left at the top, so that a hot spot stands out from the warmest of the rest.
    white = max(white, min(white + (white - black) / 3, float(valid.max())))
    note = (
        "holds high-precision data, such as depth or heat, so its contrast was scaled: "
        f"{black:.5g} is shown as black and {white:.5g} as white."
    )
    return Contrast((black, white), note=note)


def to_8_bits(values: np.ndarray, black: float, white: float) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.subtract(values, black, dtype=np.float32)
        scaled *= 255 / (white - black)
    return np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled).round().astype(np.uint8)


def for_transparency(samples: Sequence[np.ndarray]) -> Contrast:
    """For RGBA samples. White goes behind them, unless that would hide what they show."""
    pixels = np.concatenate(samples)
    opacity = pixels[:, 3] / 255
    if not opacity.any():
        return Contrast(
            note="is transparent all over, so it looks blank. Save it without transparency."
        )
    light = np.average(pixels[:, :3].min(axis=1) >= _NEARLY_WHITE, weights=opacity)
    clear = 1 - opacity.mean()
    # A light screenshot with rounded corners loses nothing over white.
    if (light > 0.5 and clear > 0.2) or (light > 0.99 and clear > 0):
        note = "is mostly white where it is not transparent, so it is shown over grey."
        return Contrast(background=GREY, note=note)
    return UNCHANGED


def _is_visible(black: float, white: float, full_scale: float, is_colour: bool) -> bool:
    if is_colour:
        # Highlights above white are usual in floats, and a night scene is meant to be dark.
        return full_scale / 12 <= white <= 2 * full_scale
    fits = black >= 0 and white <= full_scale
    return fits and white >= full_scale / 3 and white - black >= full_scale / 5


def _fence(values: np.ndarray, percent: float, spans: float) -> tuple[float, float]:
    """The range without `percent` at each end, widened each way by `spans` times its length."""
    low, high = np.percentile(values, [percent, 100 - percent])
    reach = spans * (high - low) if low < high else math.inf
    return low - reach, high + reach


def _varies_smoothly(values: np.ndarray) -> bool:
    """Neighbours on an object are alike. Noise jumps about, and a sensor's marker is constant."""
    return values.size > 1 and bool(0 < np.median(np.abs(np.diff(values))) < values.std() / 2)


def _range_in_use(valid: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Black and white for the `valid` part of `values`, which holds at least two different ones."""
    # Noise that spans the whole format leaves a few stray pixels inside the first fence.
    low, high = _fence(valid, 0.5, 1)
    valid = valid[(valid >= low) & (valid <= high)]
    low, high = float(valid.min()), float(valid.max())
    if 0 < low == high:  # Pixels with no reading are all that it can stand out from.
        return 0, min(2 * high, float(values.max()))
    if low > 0:
        # Zero stays black if that costs at most about half of the contrast, so that ratios look
        # right. Otherwise the lowest reading stays a little above the black of invalid pixels.
        low = 0 if low <= 0.55 * high else low - (high - low) / 8
    return (low, high) if low < high else (float(values.min()), float(values.max()))


def _without_no_data(values: np.ndarray, full_scale: float) -> np.ndarray:
    """Sensors mark pixels that have no reading with 0, the top value, or one such as -9999."""
    valid = values[(values != 0) & (values != full_scale)]
    if not valid.size:
        return values
    inner = valid[(valid > valid.min()) & (valid < valid.max())]
    if not inner.size:
        return valid
    lowest, highest = min(0, _NO_DATA_RATIO * inner.min()), max(0, _NO_DATA_RATIO * inner.max())
    return valid[(valid >= lowest) & (valid <= highest)]
