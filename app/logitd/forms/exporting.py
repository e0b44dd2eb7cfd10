"""The fields that say in which form a model is wanted, and the model in that form."""

from typing import Literal, Self

from pydantic import model_validator

from logitd.common.errors import Unavailable
from logitd.forms.base import Fields, field
from logitd.model.exports.html import to_html
from logitd.model.exports.sql import Output, to_sql
from logitd.model.exports.sql_columns import SqlDialect
from logitd.model.file import npz
from logitd.model.record import Record


class ScorecardFields(Fields):
    format: Literal["json", "csv"] = field("json", "`csv` has a line for each bin.")


class ExportFields(Fields):
    format: Literal["npz", "onnx", "sql", "html"] = field(
        "npz", "`npz` is the model's own file, and `html` a report to print or hand over."
    )
    output: Output = field(
        "probability", "For SQL: `probability`, the predicted `label`, or a scorecard's `points`."
    )
    of_class: str | None = field(
        None,
        "For SQL: whose probability. By default the positive class's, or with more than two, each one's.",
    )
    dialect: SqlDialect = field(
        "postgresql", "For SQL. Dialects differ only in dates, and in how names are quoted."
    )

    @model_validator(mode="after")
    def _require_all_to_apply(self) -> Self:
        for name in ("output", "of_class", "dialect"):
            if self.format != "sql" and not self.is_default(name):
                raise ValueError(f"{name} applies only to format=sql. Leave it out.")
        if self.output != "probability" and self.of_class is not None:
            raise ValueError("of_class applies only to output=probability. Leave it out.")
        return self


def exported(record: Record, reference: str, fields: ExportFields) -> bytes:
    if fields.format == "npz":
        return npz.to_bytes(record)
    if fields.format == "html":
        return to_html(record, reference).encode()
    if fields.format == "sql":
        return f"{to_sql(record.model, fields.output, fields.of_class, fields.dialect)}\n".encode()
    try:
        from logitd.model.exports.onnx import to_onnx
    except ModuleNotFoundError as error:
        raise Unavailable(
            "onnx_not_installed",
            f"Export to ONNX needs the package {error.name}, which is not installed. "
            'Install logitd with its onnx extra: pip install ".[onnx]".',
        ) from None
    return to_onnx(record.model, reference)
