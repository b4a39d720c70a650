"""Model files from the Hugging Face Hub, kept in its shared cache."""

from cosmos_demo.hub.files import Files, revision_of
from cosmos_demo.hub.repo import Repo, download_obstacle, has_token, short_name

__all__ = ["Files", "Repo", "download_obstacle", "has_token", "revision_of", "short_name"]
