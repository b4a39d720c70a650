"""The exceptions that are not bugs."""


class UserError(Exception):
    """Something the user can put right. Faces show it as it is; anything else is logged."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}".strip()


class Outage(UserError):
    """The machine or a server is at fault and not the request, so the next would fail too."""


class Stopped(Exception):
    """Raised inside long work once its stop flag is set."""


def is_out_of_memory(error: Exception) -> bool:
    signs = (
        "out of memory",
        "can't allocate memory",
        "not enough memory",
        "ALLOC_FAILED",
        "Invalid buffer size",  # One tensor is larger than Metal allows.
        "NVML_SUCCESS",  # How PyTorch's allocator fails on ZeroGPU.
    )
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)
