"""The computed controls, against the OpenCV calls that NVIDIA's code makes."""

import numpy as np
import pytest
from PIL import Image

from cosmos_demo.catalog.controls import LEVELS
from cosmos_demo.examples import EXAMPLES
from cosmos_demo.media.blur import blur_control
from cosmos_demo.media.edges import edge_control
from tests.support.generating import noise_frames

THRESHOLDS = [(20, 50), (50, 100), (100, 200), (200, 300), (300, 400)]
SHRINKING = [(1, 4), (4, 4), (2, 10), (1, 16), (4, 16)]


@pytest.fixture(scope="module")
def cv2():
    return pytest.importorskip("cv2", exc_type=ImportError)


def frames():
    with Image.open(EXAMPLES / "warehouse.jpg") as photo:
        yield np.array(photo.convert("RGB").resize((320, 192)))
    yield from noise_frames(1, (16, 16))
    # Few shades, so that neighbours and colours often tie.
    yield from (frame // 128 * 90 for frame in noise_frames(2, (48, 80)))


@pytest.mark.parametrize(("level", "thresholds"), list(zip(LEVELS, THRESHOLDS, strict=True)))
def test_edges_are_opencvs_to_the_pixel(cv2, level, thresholds):
    for frame in frames():
        expected = np.dstack([cv2.Canny(frame, *thresholds)] * 3)
        assert np.array_equal(edge_control(frame, level), expected)


@pytest.mark.parametrize(("level", "shrinking"), list(zip(LEVELS, SHRINKING, strict=True)))
def test_blur_is_opencvs_but_for_rounding(cv2, level, shrinking):
    for frame in frames():
        size = frame.shape[1::-1]
        small, tiny = ((size[0] // factor, size[1] // factor) for factor in shrinking)
        scale = max(small) / 720
        image = cv2.resize(frame, small, interpolation=cv2.INTER_AREA)
        spreads = max(1, 150 * scale), max(1, 100 * scale)
        image = cv2.resize(cv2.bilateralFilter(image, round(30 * scale) | 1, *spreads), size)
        for each in (tiny, size):
            image = cv2.resize(image, each, interpolation=cv2.INTER_CUBIC)
        error = np.abs(blur_control(frame, level, lambda: None).astype(int) - image)
        assert error.max() <= 3
        assert error.mean() < 0.5
