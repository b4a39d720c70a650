"""Model files from the Hugging Face Hub, kept in its shared cache."""

from cosmos_demo.hub.files import Files
from cosmos_demo.hub.repo import Repo, download_obstacle, has_token

__all__ = ["Files", "Repo", "download_obstacle", "has_token"]
