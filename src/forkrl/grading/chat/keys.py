"""Which key an endpoint may be given."""

import os
from collections.abc import Sequence
from urllib.parse import urlsplit

from pydantic import SecretStr

from forkrl.errors import InputError

OPENAI_URL = "https://api.openai.com/v1"


def is_openai(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def find_key(grader: str, urls: Sequence[str], given: str | None, variable: str | None) -> SecretStr | None:
    if given is None and variable is None and all(map(is_openai, urls)):
        if not is_openai(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL):
            raise InputError(
                f"grader {grader!r} is at OpenAI, but OPENAI_BASE_URL suggests that OPENAI_API_KEY belongs "
                "to another provider: give that provider's base_url, or name OpenAI's key with api_key_env"
            )
        variable = "OPENAI_API_KEY"
    if given is None and variable is not None:
        given = os.environ.get(variable, "")
        if not given.strip():
            raise InputError(f"grader {grader!r} needs a key: set the environment variable {variable}")
    key = (given or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            f"the key of grader {grader!r} holds a line break or other odd character: copy it again"
        )
    return SecretStr(key) if key else None


def without_key(text: str, key: SecretStr | None) -> str:
    """Servers echo keys in their errors. A placeholder such as `x` is too short to strike out."""
    secret = key.get_secret_value() if key else ""
    return text.replace(secret, "[key]") if len(secret) >= 8 else text
