"""Connecting to S3. Credentials, region and endpoint come from the AWS_ environment variables."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import S3Store
from pydantic import AnyHttpUrl, ValidationError

from logitd.common.errors import InvalidInput, Unavailable, quoted

if TYPE_CHECKING:
    from obstore.store import ClientConfig

SILENCE = timedelta(seconds=10)  # a store that sends nothing for so long counts as down

_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_TOKENS = ("AWS_SESSION_TOKEN", "AWS_TOKEN")
_REGIONS = ("AWS_REGION", "AWS_DEFAULT_REGION")
_ENDPOINTS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT")

# S3 refuses a request that is signed for another region, or redirects it without saying where to.
_WRONG_REGION = "AuthorizationHeaderMalformed|PermanentRedirect|InvalidRegion|redirect without LOCATION"
_ODD_KEY = r'Path "(.*?)" contained|illegal character sequence ".*?" whilst parsing path segment "(.*?)"'


@contextmanager
def reporting(what: str) -> Iterator[None]:
    """`what` is the store's role, such as "The model store"."""
    try:
        yield
    except (BaseError, OSError) as error:
        raise Unavailable("store_unavailable", f"{what} {_diagnosis(str(error))}") from None


def _diagnosis(error: str) -> str:
    """It quotes little of the error, which can hold the access key's id."""
    if key := re.search(_ODD_KEY, error, re.DOTALL):
        return (
            f"cannot be listed, because of the key {quoted(key[1] or key[2], 200)}. Rename or remove it: "
            "a key can have no control character, and no part that is empty, '.' or '..'."
        )
    if re.search(_WRONG_REGION, error):
        expected = re.search(r"expecting (?:'|&#39;|&apos;)([\w-]+)", error)
        return f"is in another region. Set AWS_REGION to {expected[1] if expected else 'that of the bucket'}."
    code = re.search(r"<Code>(\w+)</Code>", error) or re.search(r"status code: (\d+)", error)
    cause = f"answered {code[1]}" if code else "cannot be reached"
    return f"{cause}. Check that it is up, and the bucket, AWS_ENDPOINT_URL, AWS_REGION and credentials."


def connect(url: str, timeout: str, for_uploads: bool = False) -> S3Store:
    """A client, which has sent nothing yet. `timeout` bounds each request as a whole."""
    if not (match := re.fullmatch(r"s3://([A-Za-z0-9._-]+)(?:/(.*?)/?)?", url)) or not is_key(match[2] or ""):
        raise InvalidInput("invalid_store", f"{quoted(url)} is no store. Use a folder or s3://bucket/prefix.")
    if fault := next(_faults_in_settings(), None):
        raise InvalidInput("invalid_store", fault)
    # Plain HTTP is used only where AWS_ENDPOINT_URL asks for it.
    options: ClientConfig = {"allow_http": True, "connect_timeout": "2s", "timeout": timeout}
    if not for_uploads:  # the read timeout also runs while a request is being sent
        options["read_timeout"] = SILENCE
    return S3Store(
        match[1],
        prefix=match[2] or None,
        client_options=options,
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
    )


def is_key(path: str) -> bool:
    """Whether obstore can ask for this key or prefix."""
    parts = path.strip("/").split("/") if path else []
    return path.isprintable() and len(path.encode()) <= 1024 and not {"", ".", ".."} & set(parts)


def _faults_in_settings() -> Iterator[str]:
    """obstore takes any text, and panics when it first builds a request from it. No value is quoted."""
    for name in (*_KEYS, *_TOKENS, *_REGIONS, *_ENDPOINTS):
        if (value := os.environ.get(name)) is None:
            continue
        if value != value.strip() or not value.isprintable():
            yield f"{name} has padding or a line break. Remove it."
        if name in _REGIONS and not re.fullmatch(r"[A-Za-z0-9._-]*", value):
            yield f"{name} is not the name of a region. Give one such as eu-west-1."
        if name in _ENDPOINTS and not _is_endpoint(value):
            yield f"{name} is not a URL. Give one such as http://localhost:8333, or unset it to use AWS."
    for given, other in (_KEYS, _KEYS[::-1]):
        if given in os.environ and other not in os.environ:
            yield f"{given} is set without {other}. Set both, or neither to use a role."


def _is_endpoint(value: str) -> bool:
    try:
        AnyHttpUrl(value)
    except ValidationError:
        return False
    # That check mends what a browser would, such as a space or a lost slash. obstore does not.
    return bool(re.fullmatch(r"(?i:https?)://[\w.:@\[\]-]+(/[\w./~%:+=-]*)?", value, re.ASCII))
