"""A model's report as one HTML file: the web page's own modules and styles, and the answers that they draw."""

import base64
import hashlib
import html
import re
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from string import Template
from typing import Any
from urllib.parse import quote

import orjson

from logitd.model.exports.plain import plain_report
from logitd.model.record import Record
from logitd.model.reports.digest import digest

_ENTRY = "paper.js"
_STYLES = ("base.css", "views.css", "paper.css")
_IMPORT = re.compile(r'(?<= from ")\./([\w.]+)(?=";$)', re.MULTILINE)
# In a library's comment. A scanner of attachments would take it for a reference to the outside.
_HOME_PAGE = re.compile(r"^ \* https://\S+\n", re.MULTILINE)


def to_html(record: Record, reference: str) -> str:
    """The modules put their drawing in place of the plain tables, and turn the JSON's strings into text nodes."""
    name = PurePath(reference).name  # of a model loaded from a file, whose folder is no reader's business
    data = _json(digest(record, name))
    title, tables = html.escape(f"{name} · model report"), plain_report(orjson.loads(data))
    parts = {"title": title, "tables": tables, "data": data}
    return Template(_read("paper.html")).substitute(_fixed_parts() | parts)


@cache
def _fixed_parts() -> dict[str, str]:
    scripts = {
        "charts": f"/* {_read('chart.LICENSE.md')} */\n{_HOME_PAGE.sub('', _read('chart.umd.min.js'))}",
        "modules": _json({"imports": _module_urls()}),
        "start": f'import "{_ENTRY}";',
    }
    styles = "\n".join(map(_read, _STYLES))
    # The browser itself then refuses any request, and any inline script but these.
    policy = (
        f"default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src {_hash(styles)}; "
        f"script-src data: {' '.join(map(_hash, scripts.values()))}"
    )
    return scripts | {"styles": styles, "policy": policy}


def _module_urls() -> dict[str, str]:
    """An import map of the entry and all that it imports. A data URL can import only by such bare names."""
    urls, wanted = dict[str, str](), [_ENTRY]
    while wanted:
        if (name := wanted.pop()) not in urls:
            source = _read(name)
            urls[name] = "data:text/javascript;charset=utf-8," + quote(
                _IMPORT.sub(r"\1", source), " (),.:;=[]{}"
            )
            wanted += _IMPORT.findall(source)
    return urls


def _read(name: str) -> str:
    return files("logitd").joinpath("api", "web", name).read_text("utf-8")


def _json(value: Any) -> str:
    """With no `<`, so that neither `</script>` nor `<!--` in a name can change where its element ends."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode().replace("<", r"\u003c")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
