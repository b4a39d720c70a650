"""What differs between one's own machine, a Space and a kiosk. Each is a few values."""

from dataclasses import dataclass, replace

from cosmos_demo.media.limits import DEFAULT_LIMITS, Limits
from cosmos_demo.settings import Settings, on_a_space, on_zerogpu

_HOUR, _GB = 3600, 10**9


@dataclass(frozen=True)
class Profile:
    limits: Limits = DEFAULT_LIMITS
    # Running and waiting together. One more is asked to come back.
    most_requests: int = 32
    upload_seconds: float = 24 * _HOUR
    # None keeps results for good.
    result_seconds: float | None = None
    # For all of the visitors' files. The oldest make way.
    disk_bytes: int | None = None
    # One reasoner and one generator, loaded at the start, and no menu of others.
    fixed_models: bool = False
    live: bool = True
    prefill: bool = True
    most_scan_windows: int | None = None
    most_takes: int = 8
    # Of one rollout or transfer. Each takes as long as a whole video.
    most_chunks: int | None = None
    # The default, where that is lower than the model's own.
    max_tokens: int | None = None
    think_seconds: float | None = None
    # Whether others than the owner see the page. They are not shown addresses, paths or variables.
    has_visitors: bool = False


LOCAL = Profile()
SHARED = Profile(has_visitors=True)
SPACE = Profile(
    limits=Limits(
        max_bytes=200 * 10**6,
        max_seconds=600,
        max_pixels=60 * 10**6,
        max_video_pixels=9 * 10**6,
        max_sampled_frames=2400,
        max_work_seconds=90,
        max_preview_pixels=10**9,
        max_preview_work_seconds=20,
    ),
    most_requests=16,
    upload_seconds=_HOUR,
    result_seconds=_HOUR,
    disk_bytes=10 * _GB,
    fixed_models=True,
    most_scan_windows=20,
    most_takes=4,
    most_chunks=8,
    has_visitors=True,
)
# Every second on the GPU comes out of the visitor's quota, of which an anonymous one has 120.
ZEROGPU = replace(
    SPACE,
    live=False,
    prefill=False,
    most_scan_windows=3,
    most_takes=2,
    max_tokens=1024,
    think_seconds=20,
)
KIOSK = replace(SPACE, most_requests=8, disk_bytes=_GB, max_tokens=1024, think_seconds=15)


def profile_for(settings: Settings) -> Profile:
    if on_zerogpu():
        return ZEROGPU
    if on_a_space():
        return SPACE
    return KIOSK if settings.kiosk else SHARED if settings.has_visitors else LOCAL
