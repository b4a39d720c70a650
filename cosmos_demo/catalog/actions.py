"""The vehicles and robots whose actions Cosmos3 knows, and the sizes at which it sees them."""

from dataclasses import dataclass

from cosmos_demo.catalog.generators import EDGE_DENSE, Size
from cosmos_demo.errors import UserError

# The smallest checkpoint with action heads.
WITH_HEADS = EDGE_DENSE.id
VIEWS = ("ego_view", "third_person_view", "wrist_view", "concat_view")
# For each tier, the canvases on which diffusers places a picture, in its order.
CANVASES: dict[int, tuple[Size, ...]] = {
    tier: ((square, square), standard, standard[::-1], wide, wide[::-1])
    for tier, square, standard, wide in (
        (256, 256, (320, 256), (320, 192)),
        (480, 640, (736, 544), (832, 480)),
        (704, 960, (1088, 832), (1280, 704)),
        (720, 960, (1104, 832), (1280, 720)),
    )
}
# A step, and then the first two columns of a rotation matrix.
POSE = ("x", "y", "z", "r11", "r21", "r31", "r12", "r22", "r32")
_ARM = (*POSE, "gripper")


@dataclass(frozen=True)
class Domain:
    name: str
    # What each number in a row is.
    axes: tuple[str, ...]
    # The rate and the chunk of NVIDIA's examples. None where it gives no example.
    fps: float | None = None
    chunk: int = 16
    view: str = "ego_view"
    prompt: str = "A robot carries out a task."
    # Set if a row is the camera's own step, so that the rows add up to a path.
    units_a_metre: float | None = None
    # What a length on that path is in.
    unit: str = "model units"

    @property
    def width(self) -> int:
        return len(self.axes)


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"axis {number + 1}" for number in range(count))


# The caption that NVIDIA gives every drive.
_DRIVING = "You are an autonomous vehicle planning system."
DOMAINS = {
    domain.name: domain
    for domain in (
        Domain("av", POSE, 10, 60, prompt=_DRIVING, units_a_metre=1.35, unit="metres"),
        Domain("camera_pose", POSE, 30, 60, prompt="The camera moves.", units_a_metre=1),
        Domain("bridge_orig_lerobot", _ARM, 5),
        Domain("droid_lerobot", _ARM, 15, view="concat_view"),
        Domain("umi", _ARM, 20),
        Domain("fractal", _ARM),
        Domain("robomind-franka", _ARM),
        Domain("robomind-ur", _ARM),
        Domain("robomind-franka-dual", _numbered(20)),
        Domain("agibotworld", _numbered(29)),
        Domain("agibot_gear_gripper", _numbered(29)),
        Domain("agibot_gear_gripper_ext", _numbered(29)),
        Domain("galbot", _numbered(30)),
        Domain("hand_pose", _numbered(57), prompt="Two hands carry out a task."),
        Domain("pusht", ("x", "y")),
    )
}


def domain_named(name: str) -> Domain:
    if not isinstance(name, str) or name not in DOMAINS:
        problem = f"There is no action domain called {str(name)[:40]!r}."
        raise UserError(problem, f"Choose from {', '.join(DOMAINS)}.")
    return DOMAINS[name]


def canvas_for(size: Size, tier: int) -> Size:
    """The one that diffusers picks for a picture of this shape."""
    return min(CANVASES[tier], key=lambda each: abs(each[1] / each[0] - size[1] / size[0]))
