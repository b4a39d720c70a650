"""Each way in which a download fails, with its own next step."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from huggingface_hub import constants, errors, get_token

from cosmos_demo.catalog.generators import ALL_GENERATORS
from cosmos_demo.catalog.guards import GUARDS
from cosmos_demo.catalog.reasoners import REASONERS
from cosmos_demo.errors import UserError
from cosmos_demo.proxies import check_proxies

_LOG_IN = "run `hf auth login` or set HF_TOKEN"


@contextmanager
def explained(repo_id: str) -> Iterator[None]:
    check_proxies()
    try:
        yield
    # Xet, which carries the large files, fails with a plain RuntimeError.
    except (OSError, RuntimeError, httpx2.HTTPError, errors.HFValidationError) as error:
        raise _explain(repo_id, error) from error


def disk_full(repo_id: str, shortfall: str = "") -> UserError:
    return UserError(
        f"The disk that holds {constants.HF_HUB_CACHE} is too full for {repo_id}{shortfall}.",
        "Free some space, or set HF_HOME to a folder on a larger disk.",
    )


def _explain(repo_id: str, error: BaseException) -> UserError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.HFValidationError):
        return UserError(
            f"{repo_id!r} is neither a folder nor a model id.",
            "Give a folder that exists, or an id such as nvidia/Cosmos3-Edge.",
        )
    if isinstance(error, errors.HfHubHTTPError):
        return _explain_refusal(repo_id, error)
    number = getattr(error, "errno", None)
    if number in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):
        return disk_full(repo_id)
    if number in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST):
        return UserError(
            f"{repo_id} cannot be saved, because {constants.HF_HUB_CACHE} cannot be written.",
            "Correct the folder's permissions, or set HF_HOME to one that you can write.",
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        return UserError(
            f"{repo_id} is not downloaded yet, and HF_HUB_OFFLINE is set.",
            "Unset it for one run, or give a folder that holds the model.",
        )
    return UserError(
        f"{repo_id} could not be downloaded, because the Hugging Face Hub cannot be reached.",
        "Check the network or proxy and try again. Once downloaded, a model works offline.",
    )


def _explain_refusal(repo_id: str, error: errors.HfHubHTTPError) -> UserError:
    status, page = error.response.status_code, f"https://huggingface.co/{repo_id}"
    if status == 429 or status >= 500:
        return UserError(
            f"The Hugging Face Hub is busy or down (HTTP {status}), so {repo_id} was not fetched.",
            "Try again in a few minutes.",
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return UserError(
            f"{repo_id} has no branch, tag or commit by the name after the @.",
            f"Look it up at {page}/tree/main, or leave the @ out for the newest.",
        )
    gated, has_token = isinstance(error, errors.GatedRepoError), get_token() is not None
    if gated and not has_token:
        return UserError(
            f"{repo_id} is gated, and no Hugging Face token was found.",
            f"Accept its licence at {page}, then {_LOG_IN}. Cosmos3-Edge needs no token.",
        )
    if status == 401 and has_token:
        return UserError(
            f"The Hugging Face Hub did not accept your token for {repo_id}.",
            f"Make a new one at https://huggingface.co/settings/tokens, then {_LOG_IN}.",
        )
    if gated:
        return UserError(
            f"{repo_id} is gated, and your token's account has not been given access.",
            f"Accept its licence at {page}. A fine-grained token must also allow gated repos.",
        )
    if status == 403:
        return UserError(
            f"Access to {repo_id} was refused (HTTP 403).",
            f"Check at {page} that your account can read it, and that no proxy blocks it.",
        )
    if repo_id in (*REASONERS, *ALL_GENERATORS, *(guard.id for guard in GUARDS)):
        return UserError(
            f"The Hub at {constants.ENDPOINT} does not offer {repo_id}. It may have been moved or "
            "made private, or a mirror may lack it.",
            f"Look at {page}, and unset HF_ENDPOINT if it names a mirror. Or choose another model.",
        )
    return UserError(
        f"There is no folder called {repo_id}, and the Hub shows no such model.",
        f"Check the spelling. If it is private, {_LOG_IN}.",
    )
