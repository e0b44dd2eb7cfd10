"""The OpenAPI document. These rules hold for every route, so that generated clients are whole and well named."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute

from logitd.api.http.middleware import is_open

Json = dict[str, Any]

DESCRIPTION = """
Logistic regression as a service.

1. **POST /train**: choose a CSV and press Execute. Every other field can stay as it is.
2. **POST /predict**: send rows with that file's columns. The examples fit `examples/churn.csv`.
3. **GET /metrics**: see how good the model is on rows that it did not learn from.
"""
TAGS = [
    {"name": "train", "description": "From a file to a model."},
    {"name": "predict", "description": "For rows as JSON, or for a whole file."},
    {"name": "quality", "description": "How good a model is, and what it learned."},
    {"name": "models", "description": "The stored versions."},
    {"name": "v2", "description": "The Open Inference Protocol, as KServe, MLServer and Triton speak it."},
    {"name": "mlflow", "description": "The protocol of MLflow's scoring server."},
    {"name": "operations", "description": "Health, counters and drift."},
]
_KEY = {"type": "http", "scheme": "bearer", "description": "LOGITD_API_KEY, if the service has one."}
_COMPONENTS = "#/components/schemas/"


def operation_id(route: APIRoute) -> str:
    """Unique, as FastAPI wants it. `_shorten_ids` takes the path off again."""
    return f"{route.name} {route.path}"


def complete_on_first_use(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> Json:
        if not app.openapi_schema:
            app.openapi_schema = _completed(generate())
        return app.openapi_schema

    app.openapi = openapi  # type: ignore[method-assign]


def _completed(document: Json) -> Json:
    components = document["components"]["schemas"]
    operations = [(path, each) for path, methods in document["paths"].items() for each in methods.values()]
    _shorten_ids(operations)
    # The key is declared here, since a dependency on each route would cost time on each request.
    document["components"]["securitySchemes"] = {"key": _KEY}
    for path, operation in operations:
        operation["security"] = [] if is_open(path) else [{"key": []}, {}]
        if body := operation.get("requestBody"):
            _keep_first_media_type(body)
            for content in body["content"].values():
                content["schema"] = _shared(content["schema"], components)
        for status, response in operation["responses"].items():
            for media_type, content in response.get("content", {}).items():
                schema = content.get("schema", _file_schema(media_type))
                if status[0] in "45" and "$ref" not in schema:  # one of another server's protocol
                    schema = {"title": f"{operation['tags'][0].title()}Error"} | schema
                content["schema"] = _shared(schema, components)
    for schema in components.values():
        _name_parts(schema)
    return document


def _shorten_ids(operations: list[tuple[str, Json]]) -> None:
    """An id names a generated function, so it is the handler's name, and for one of several paths a word of that."""
    by_handler = defaultdict(list)
    for path, operation in operations:
        by_handler[operation["operationId"].split()[0]].append((re.findall(r"\w+", path), operation))
    for name, namesakes in by_handler.items():
        common = set.intersection(*(set(words) for words, _ in namesakes))
        for words, operation in namesakes:
            operation["operationId"] = "_".join([name, *[word for word in words if word not in common][-1:]])


def _keep_first_media_type(body: Json) -> None:
    """Generators know few media types, so the others are named in words."""
    first, *others = body["content"]
    if others:
        body["content"] = {first: body["content"][first]}
        also = f"The body may also be {' or '.join(f'`{name}`' for name in others)}."
        body["description"] = f"{body.get('description', '')} {also}".lstrip()


def _file_schema(media_type: str) -> Json:
    return {"type": "string"} | ({} if media_type.startswith("text/") else {"format": "binary"})


def _shared(schema: Any, components: Json) -> Any:
    """Moves each object that has a title into `components`, so that it is one class wherever it is used."""
    if isinstance(schema, list):
        return [_shared(part, components) for part in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _shared(part, components) for key, part in schema.items()}
    schema.pop("$defs", None)  # each of which has just been moved
    if reference := schema.get("$ref"):
        schema["$ref"] = reference.replace("#/$defs/", _COMPONENTS)
    if schema.get("type") == "object" and "title" in schema:
        components.setdefault(schema["title"], schema)
        return {"$ref": _COMPONENTS + schema["title"]}
    return schema


def _name_parts(schema: Json, title: str | None = None) -> None:
    """An object or enumeration inside a field is named after that field. Generators would number it."""
    if title and (schema.get("type") == "object" or "enum" in schema):
        schema.setdefault("title", title)
    for part, part_title in _parts(schema, schema.get("title", title or "")):
        _name_parts(part, part_title)


def _parts(schema: Json, title: str) -> Iterator[tuple[Json, str]]:
    for name, part in schema.get("properties", {}).items():
        yield part, name
    for part in schema.get("anyOf", ()):
        yield part, title
    if "items" in schema:
        yield schema["items"], f"{title} Item"
    if isinstance(values := schema.get("additionalProperties"), dict):
        yield values, "Value"
