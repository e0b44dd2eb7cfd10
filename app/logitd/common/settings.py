"""The service's settings. Each is also an environment variable: LOGITD_ and its name in capitals."""

import os
import re
from ipaddress import ip_address
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from logitd.common.errors import InvalidInput, quoted
from logitd.common.limits import Limits

MB = 2**20
_LAST_PORT = 65535


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LOGITD_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: int | None = Field(None, ge=0, le=_LAST_PORT)  # see `listening_port`
    root_path: str = ""
    keep_alive_seconds: int = Field(620, ge=1)  # beyond load balancers' 600, so that they hang up first
    workers: int = Field(1, ge=1)
    models: str = "./models"
    cache_mb: float = Field(256, gt=0)
    drain_seconds: int = Field(25, ge=0)
    access_log: bool = True
    shared_folder: Path | None = None  # holds what the workers share; `logitd serve` sets it

    auth: Literal["on", "off"] = "on"
    api_key: SecretStr | None = None
    predict_key: SecretStr | None = None

    trainers: int = Field(2, ge=0)
    max_queue: int = Field(32, ge=0)
    max_training_seconds: float = Field(3600, gt=0)
    training_nice: int = Field(10, ge=0, le=19)
    memory_mb: float | None = Field(None, gt=0)
    data_root: str | None = None
    dask_scheduler: str | None = None

    max_upload_mb: float = Field(Limits.upload_bytes / MB, gt=0)
    max_columns: int = Field(Limits.columns, gt=0)
    max_classes: int = Field(Limits.classes, ge=2)
    max_coefficients: int = Field(Limits.coefficients, gt=0)
    max_design_mb: float = Field(Limits.design_bytes / MB, gt=0)
    max_json_mb: float = Field(64, gt=0)
    max_answer_mb: float = Field(64, gt=0)
    max_json_depth: int = Field(16, ge=5, le=200)

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Beside a Service named logitd, Kubernetes sets LOGITD_PORT to its address, as in tcp://10.0.0.1:80."""
        return None if str(port).startswith(("tcp://", "udp://", "sctp://")) else port

    @field_validator("root_path")
    @classmethod
    def _as_prefix(cls, path: str) -> str:
        """Empty, or like /ml/logitd. No character that is allowed needs escaping in a URL, a header or HTML."""
        prefix = f"/{path.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.~@:+=,-]+)*", prefix, re.ASCII):
            raise ValueError("Give only the path, such as /logitd, in ASCII letters, digits and _.~@:+=,-")
        return prefix

    @model_validator(mode="after")
    def _refuse_unsafe_keys(self) -> Self:
        keys = [key.get_secret_value() for key in (self.api_key, self.predict_key) if key]
        if keys and self.auth == "off":
            raise ValueError("LOGITD_AUTH=off would ignore the key that is set. Unset one of the two.")
        if len(set(keys)) < len(keys):
            raise ValueError(
                "LOGITD_PREDICT_KEY equals LOGITD_API_KEY, so it could do everything. Change it."
            )
        if any(key != key.strip() or not key.isprintable() for key in keys):
            raise ValueError("A key has padding or a line break, which no header can carry. Remove it.")
        return self

    @property
    def listening_port(self) -> int:
        """Hosting platforms set PORT. It is read only here, since it may be another program's when not serving."""
        if self.port is not None:
            return self.port
        port = os.environ.get("PORT", "").strip() or "8000"
        if not (port.isdecimal() and int(port) <= _LAST_PORT):
            raise InvalidInput("invalid_port", f"PORT is {quoted(port)}. Make it a port, or set LOGITD_PORT.")
        return int(port)

    @property
    def lacks_key(self) -> bool:
        """Whether a key is called for, and none is set."""
        exposed = not is_loopback(self.host) or self.predict_key is not None
        return self.auth == "on" and exposed and self.api_key is None

    @property
    def limits(self) -> Limits:
        return Limits(
            upload_bytes=int(self.max_upload_mb * MB),
            columns=self.max_columns,
            classes=self.max_classes,
            coefficients=self.max_coefficients,
            design_bytes=int(self.max_design_mb * MB),
        )


def first_fault(error: ValidationError) -> str:
    """Why `Settings()` was refused, in the user's terms."""
    fault = error.errors()[0]
    variable = "".join(f"LOGITD_{name}: ".upper() for name in fault["loc"])
    return variable + fault["msg"].removeprefix("Value error, ")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
