"""Connecting to S3. Credentials, region and endpoint come from the AWS_ environment variables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from obstore.exceptions import BaseError
from obstore.store import S3Store

from logitd.errors import InvalidInput, Unavailable, quoted


@contextmanager
def reporting(what: str) -> Iterator[None]:
    """`what` is the store's role, such as "The model store"."""
    try:
        yield
    except (BaseError, OSError) as error:
        # Only the code: the rest of the store's answer can hold the access key's id.
        code = re.search(r"<Code>(\w+)</Code>|status code: (\d+)", str(error))
        cause = f"answered {code[1] or code[2]}" if code else "cannot be reached"
        raise Unavailable(
            "store_unavailable",
            f"{what} {cause}. Check that it is up, and the bucket, AWS_ENDPOINT_URL and credentials.",
        ) from None


def connect(url: str, timeout: str) -> S3Store:
    if not (match := re.fullmatch(r"s3://([^/]+)/?(.*?)/?", url)):
        raise InvalidInput("invalid_store", f"{quoted(url)} is no store. Use a folder or s3://bucket/prefix.")
    return S3Store(
        match[1],
        prefix=match[2] or None,
        # Plain HTTP is used only where AWS_ENDPOINT_URL asks for it.
        client_options={
            "allow_http": True,
            "connect_timeout": "2s",
            "read_timeout": "10s",
            "timeout": timeout,
        },
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
    )
