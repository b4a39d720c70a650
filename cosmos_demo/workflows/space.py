"""A complete Hugging Face Space, made from the installed package."""

import re
import shutil
from importlib.metadata import distribution
from pathlib import Path

import httpx2
import huggingface_hub as hf
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

from cosmos_demo import __version__
from cosmos_demo.errors import UserError
from cosmos_demo.examples import ASSETS

_PACKAGE = Path(__file__).parents[1]
_CONFIG = ASSETS.parent / "space_config"
_MARK = ".cosmos-demo-space"


def stage(out: Path) -> Path:
    """A folder that was staged before is brought up to date. No other is written into."""
    package = out / _PACKAGE.name
    try:
        if out.resolve().is_relative_to(_PACKAGE) or package.resolve() == _PACKAGE:
            raise UserError(f"{out} is where the app itself is.", "Give another --out.")
        if out.exists() and any(out.iterdir()) and not (out / _MARK).exists():
            raise UserError(f"{out} is not empty.", "Give a new folder, or one staged before.")
        out.mkdir(parents=True, exist_ok=True)
        (out / _MARK).write_text(f"{__version__}\n")
        shutil.rmtree(package, ignore_errors=True)
        shutil.copytree(
            _PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__", "assets", _CONFIG.name)
        )
        shutil.copytree(ASSETS, package / "assets", ignore=shutil.ignore_patterns("screenshots"))
        shutil.copytree(
            _CONFIG, out, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
        )
        (out / "LICENSE").write_text(_licence(), "utf-8")
    except OSError as error:
        problem = f"The Space cannot be staged in {out}: {error.strerror or error}."
        raise UserError(problem, "Give a folder that you can write.") from error
    return out


def push(folder: Path, space: str, hardware: str | None, *, private: bool) -> str:
    """Gives the Space's address."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", space):
        raise UserError(f"{space!r} is not the name of a Space.", "Give it as USER/NAME.")
    if hf.get_token() is None:
        raise UserError(
            "No Hugging Face token was found.", "Run `hf auth login` with one that can write."
        )
    api = hf.HfApi()
    try:
        url = api.create_repo(
            space,
            repo_type="space",
            space_sdk="gradio",
            space_hardware=hf.SpaceHardware(hardware) if hardware else None,
            private=private,
            exist_ok=True,
        )
        # A Space that exists keeps its settings unless it is told again.
        if hardware:
            api.request_space_hardware(space, hf.SpaceHardware(hardware))
        if private:
            api.update_repo_settings(space, repo_type="space", private=True)
        api.upload_folder(
            repo_id=space,
            repo_type="space",
            folder_path=folder,
            delete_patterns=f"{_PACKAGE.name}/*",
            commit_message=f"Cosmos Demo {__version__}",
        )
    except HfHubHTTPError as error:
        said = " ".join((error.server_message or "").split())[:300]
        raise UserError(
            f"The Hub refused the Space (HTTP {error.response.status_code}). {said}".strip(),
            "Check that the token can write there, and that your plan has that hardware. A free "
            "account can have no Space on a CPU, but two with --hardware zero-a10g.",
        ) from error
    except (httpx2.HTTPError, OfflineModeIsEnabled) as error:
        raise UserError("The Hugging Face Hub cannot be reached.", "Check the network.") from error
    except ValueError as error:
        known = ", ".join(each.value for each in hf.SpaceHardware)
        raise UserError(
            f"The Space was not pushed: {error}.", f"Hardware is one of {known}."
        ) from error
    return str(url)


def _licence() -> str:
    if (beside := _PACKAGE.parent / "LICENSE").is_file() and ASSETS.parent != _PACKAGE:
        return beside.read_text("utf-8")
    return distribution("cosmos-demo").read_text("licenses/LICENSE") or ""
