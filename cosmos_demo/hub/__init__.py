"""Model files from the Hugging Face Hub, kept in its shared cache."""

from cosmos_demo.hub.files import Files
from cosmos_demo.hub.repo import Repo, has_token, token_opens

__all__ = ["Files", "Repo", "has_token", "token_opens"]
