"""Downloads of a model."""

from typing import Literal, Self

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import model_validator

from logitd.api import schemas
from logitd.api.runtime.service import service_of
from logitd.api.schemas import Reference
from logitd.common.errors import Unavailable
from logitd.forms.base import Fields, field
from logitd.model.exports.sql import Output, to_sql
from logitd.model.exports.sql_columns import Dialect
from logitd.store.store import Store, Version

router = APIRouter(tags=["models"])

_BINARY = "application/octet-stream"
_MEDIA_TYPES = {"npz": _BINARY, "onnx": _BINARY, "sql": "text/plain"}


class ExportFields(Fields):
    format: Literal["npz", "onnx", "sql"] = field("npz", "`npz` is the model's own file.")
    output: Output = field("probability", "For SQL: `probability`, or the predicted `label`.")
    of_class: str | None = field(
        None,
        "For SQL: whose probability. By default the positive class's, or with more than two, each one's.",
    )
    dialect: Dialect = field(
        "postgresql", "For SQL. Dialects differ only in dates, and in how names are quoted."
    )

    @model_validator(mode="after")
    def _require_all_to_apply(self) -> Self:
        for name in ("output", "of_class", "dialect"):
            if self.format != "sql" and not self.is_default(name):
                raise ValueError(f"{name} applies only to format=sql. Leave it out.")
        if self.output == "label" and self.of_class is not None:
            raise ValueError("of_class applies only to output=probability. Leave it out.")
        return self


_ANSWERS = schemas.answers(None)
_ANSWERS["responses"][200] = {"description": "The file.", "content": {_BINARY: {}, "text/plain": {}}}


@router.get(
    "/models/{ref}/export", response_class=Response, openapi_extra=schemas.query(ExportFields), **_ANSWERS
)
async def export(request: Request, ref: Reference) -> Response:
    """The model as its own file, as an ONNX graph, or as an SQL expression over a table's columns."""
    service, fields = service_of(request), ExportFields.parse(request.query_params)
    version = await service.version(ref)
    content = await run_in_threadpool(_export, service.store, version, fields)
    headers = {
        "Content-Disposition": f'attachment; filename="{version.name}-{version.number}.{fields.format}"'
    }
    return Response(content, 200, headers, _MEDIA_TYPES[fields.format])


def _export(store: Store, version: Version, fields: ExportFields) -> bytes | str:
    if fields.format == "npz":
        return store.export(version)
    if fields.format == "sql":
        return to_sql(version.record.model, fields.output, fields.of_class, fields.dialect) + "\n"
    try:
        from logitd.model.exports.onnx import to_onnx
    except ModuleNotFoundError as error:
        raise Unavailable(
            "onnx_not_installed",
            f"Export to ONNX needs the package {error.name}, which this server lacks. "
            'Install logitd with its onnx extra: pip install ".[onnx]".',
        ) from None
    return to_onnx(version.record.model, version.reference)
