"""Fields of a request, and those that go with an existing model."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from logitd.common.errors import InvalidInput, quoted
from logitd.model.names import DEFAULT

Share = Annotated[float, Field(ge=0, le=1)]


def field(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


class Fields(BaseModel):
    """Fields as a form sends them: text, where a blank means the default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    # Giving one of these counts even if the value is the default, so a form must not fill them in.
    matter_if_given: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        for name in given.keys() - cls.model_fields.keys():
            nearest = difflib.get_close_matches(name.lower()[:100], cls.model_fields, n=1)
            nearest = [name.upper()] if name.upper() in cls.model_fields else nearest
            hint = (
                f"Did you mean {nearest[0]}?" if nearest else f"The fields are {', '.join(cls.model_fields)}."
            )
            raise InvalidInput("unknown_field", f"There is no field {quoted(name)}. {hint}")
        # A space or a tab is a delimiter, not a blank.
        tidy = {k: v.strip() if isinstance(v, str) and k != "delimiter" else v for k, v in given.items()}
        try:
            return cls.model_validate(
                {name: value for name, value in tidy.items() if value not in ("", None)}
            )
        except ValidationError as error:
            raise cls._explain(error, given) from None

    @classmethod
    def _explain(cls, error: ValidationError, given: Mapping[str, Any]) -> InvalidInput:
        first = max(error.errors(), key=lambda fault: len(fault["loc"]))  # of a union, the nearest miss
        message = first["msg"].removeprefix("Value error, ")
        if not first["loc"]:
            return InvalidInput("conflicting_fields", message)
        name = str(first["loc"][0])
        usage = cls.model_fields[name].description
        return InvalidInput(
            "invalid_field", f"{name}={quoted(given[name])} is not valid. {message}. {name}: {usage}"
        )

    def is_default(self, name: str) -> bool:
        return bool(getattr(self, name) == type(self).model_fields[name].default)


class FileFields(Fields):
    header: bool | None = field(None, "Whether the first row names the columns. Found from the file.")
    delimiter: str | None = field(None, "One character, `tab` or `space`. Found from the file.")
    decimal: Literal[".", ","] | None = field(None, "The decimal mark, `.` or `,`. Found from the file.")
    encoding: str | None = field(None, "A codec such as `cp1251`. Common ones are found from the file.")
    quoting: Literal["double", "backslash", "none"] | None = field(
        None,
        "How a quote is written inside a quoted cell: `double` or `backslash`; or `none`. Found from the file.",
    )
    skip_rows: int | None = field(
        None, "How many rows under the header are not data. Found from the file.", ge=0, le=10**9
    )


class ModelFields(Fields):
    model: str = field(DEFAULT, "`name` for its live version, or `name@3`.")
    threshold: Share | None = field(None, "Between 0 and 1. The model's own by default.")


class ModelFileFields(FileFields, ModelFields):
    """For a file that an existing model is to read."""


class MetricsFields(ModelFields):
    """For the metrics of a model's own test rows."""

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        if for_file := sorted(given.keys() & MetricsFileFields.model_fields.keys() - cls.model_fields.keys()):
            raise InvalidInput(
                "unknown_field",
                f"{for_file[0]} applies only to a file. Send labelled rows too, or leave it out.",
            )
        return super().parse(given)


class MetricsFileFields(ModelFileFields):
    against: str | None = field(
        None, "Another model, such as `name@2`, whose AUC on the same rows is tested against this one's."
    )


class CompatibilityFields(Fields):
    against: str | None = field(
        None, "The version whose clients matter. By default the live one of this name."
    )
