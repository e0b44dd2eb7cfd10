"""The service's settings. Each is also an environment variable: LOGITD_ and its name in capitals."""

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from logitd.limits import Limits

MB = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOGITD_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(1, ge=1)
    models: str = "./models"

    max_upload_mb: float = Field(Limits.upload_bytes / MB, gt=0)
    max_columns: int = Field(Limits.columns, gt=0)
    max_classes: int = Field(Limits.classes, ge=2)
    max_coefficients: int = Field(Limits.coefficients, gt=0)
    max_design_mb: float = Field(Limits.design_bytes / MB, gt=0)
    max_json_mb: float = Field(64, gt=0)
    max_json_depth: int = Field(16, ge=5, le=200)

    @property
    def limits(self) -> Limits:
        return Limits(
            upload_bytes=int(self.max_upload_mb * MB),
            columns=self.max_columns,
            classes=self.max_classes,
            coefficients=self.max_coefficients,
            design_bytes=int(self.max_design_mb * MB),
        )
