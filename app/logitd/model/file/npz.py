"""The model file: one `.npz`, complete in itself, with no pickle. docs/models.md describes it."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from pydantic_core import from_json

from logitd.common.errors import LogitdError, TooLarge, quoted
from logitd.common.stored import Stored
from logitd.core.arrays import Floats
from logitd.core.fit import Trace
from logitd.core.inference.delta_method import Covariance
from logitd.core.metrics.evaluation import Evaluation
from logitd.core.metrics.ranking import ScoreCounts
from logitd.features.encoding import Encoding
from logitd.model.file import format1, soundness
from logitd.model.file.archive import Member, pack
from logitd.model.file.soundness import Unsound, require
from logitd.model.model import Model
from logitd.model.record import Record, Report
from logitd.model.target import Target

__all__ = ["LARGEST_MB", "Unsound", "from_bytes", "load", "to_bytes"]

LARGEST_MB = 512  # packed or unpacked
_MOST_INFLATION = 200  # of a compressed file over a megabyte when unpacked
_MOST_ARRAYS = 64
# From here on the text is compressed. So many numbers, which are not, keep any file within _MOST_INFLATION.
_MANY_TERMS = 200_000
_COVARIANCES = ("covariance", "model_covariance")


class Meta(Stored):
    format: Literal[2] = 2
    encoding: Encoding
    means: list[float]
    target: Target
    omitted: list[int]  # terms of the encoding that `theta` leaves out
    report: Report
    figures: dict[str, Any]
    thinned: bool


def to_bytes(record: Record) -> bytes:
    model, evaluation, fitted = record.model, record.evaluation, record.fitted
    meta = Meta(
        encoding=model.encoding,
        means=model.means.tolist(),
        target=model.target,
        omitted=np.flatnonzero(~fitted).tolist(),
        report=record.report,
        figures=evaluation.figures,
        thinned=evaluation.thinned,
    )
    theta = model.theta[:, fitted]
    arrays: dict[str, Any] = {
        "theta": theta[0] if len(theta) == 1 else theta,
        "terms": _names(record.term_names),
        "classes": _names(model.target.classes),
        **format1.as_json_arrays(meta.model_dump()),
        "history_iterations": record.trace.iterations,
        "history_losses": record.trace.losses,
        "history_thetas": record.trace.thetas if fitted.all() else record.trace.thetas[..., fitted],
    }
    for name, errors in (("std_errors", record.std_errors), ("contrast_errors", record.contrast_errors)):
        if errors is not None:
            arrays[name] = errors[:, fitted]
    if record.effect_errors is not None:
        arrays["effect_errors"] = record.effect_errors
    for name, (matrix, root) in zip(_COVARIANCES, record.covariances, strict=False):
        arrays |= {name: matrix} if root is None else {name: matrix, f"{name}_root": root}
    if counts := evaluation.counts:
        arrays["score_counts"] = np.array([counts.scores, counts.positives, counts.negatives])
    return pack(arrays, compress_text=theta.shape[1] >= _MANY_TERMS)


def _names(names: list[Any]) -> Any:
    """NumPy pads every name to the longest, so a freak is cut short here. `meta` has it whole."""
    if all(isinstance(name, int | float) and abs(name) < 2**63 for name in names):
        return np.array(names)
    longest = max(100, 10_000_000 // len(names))
    return [str(name)[:longest] for name in names]


def load(path: Path) -> Record:
    """Open a file from anywhere. Raises `Unsound`, or `TooLarge`."""
    if path.stat().st_size > LARGEST_MB * 2**20:
        raise TooLarge(
            "too_large", f"A model file can be {LARGEST_MB} MB at most. Send one that logitd exported."
        )
    try:
        with path.open("rb") as file:
            record = _read(file, path.stat().st_size)
        with _blaming_the_file(), np.errstate(all="ignore"):
            soundness.rehearse(record)
    except Unsound as error:
        remedy = "Use a file from GET /models/{ref}/export?format=npz, or from a models folder."
        raise Unsound(error.code, f"The file cannot be used. {error.detail} {remedy}") from None
    return record


def from_bytes(data: bytes) -> Record:
    """Raises only `Unsound`. No size that the file declares is trusted."""
    return _read(io.BytesIO(data), len(data))


def _read(file: IO[bytes], size: int) -> Record:
    with _blaming_the_file():
        require(zipfile.is_zipfile(file), "it is not an .npz, or is cut short")
        with zipfile.ZipFile(file) as archive:
            members, room = archive.infolist(), max(2**20, _MOST_INFLATION * size)
            require(len(members) <= _MOST_ARRAYS, "it has too many arrays")
            # A damaged length in the zip's directory can swallow the next entry, and some arrays are optional.
            require(all(b"PK\1\2" not in each.extra + each.comment for each in members), "it is damaged")
            unpacked = sum(member.file_size for member in members)
            require(
                unpacked <= min(room, LARGEST_MB * 2**20), f"it unpacks to {unpacked:,} bytes, over the limit"
            )
            return _record(
                {member.filename.removesuffix(".npy"): Member(archive, member) for member in members}
            )


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    try:
        yield
    except Unsound:
        raise
    except ValidationError as error:
        fault = error.errors()[0]
        later = any(each["loc"] == ("format",) and each["type"] == "literal_error" for each in error.errors())
        require(not later, "its format is not 1 or 2, so it may need a later release")
        require(
            False,
            f"in meta, {quoted('.'.join(map(str, fault['loc'])))}: {fault['msg'].removeprefix('Value error, ')[:100]}",
        )
    except LogitdError as error:
        require(False, error.detail.rstrip("."))
    except Exception as error:  # zipfile, zlib and NumPy each have many ways to refuse bad bytes
        require(False, f"its contents are malformed ({quoted(error, 100)})")


def _record(arrays: dict[str, Member]) -> Record:
    def find(name: str, kinds: str, *shape: int | None) -> Member:
        """None in `shape` stands for any length but 0."""
        require(name in arrays, f"it has no array {name}")
        member = arrays[name]
        fits = len(member.shape) == len(shape) and all(
            n in (None, m) for n, m in zip(shape, member.shape, strict=True)
        )
        require(fits and member.size and member.dtype.kind in kinds, f"{name} has the wrong shape or type")
        return member

    def take(name: str, kinds: str, *shape: int | None) -> NDArray[Any]:
        array = find(name, kinds, *shape).array()
        if kinds == "f":
            array = array.astype(np.float64, copy=False)
            require(np.isfinite(array).all(), f"{name} is not finite")
        return array

    texts = [
        from_json(find(name, "U").text())
        for name in ("meta", "supplement")
        if name in arrays or name == "meta"
    ]
    meta = Meta.model_validate(format1.upgraded(*texts) if texts[0].get("format") == 1 else texts[0])
    n_terms, n_classes = meta.encoding.layout.n_terms, len(meta.target.classes)
    n_outputs = meta.target.family.n_outputs
    require(all(0 < term < n_terms for term in meta.omitted), "it omits a term that it does not have")
    fitted = np.ones(n_terms, bool)
    fitted[meta.omitted] = False
    n_fitted = int(fitted.sum())
    find("terms", "U", n_fitted).verify()
    find("classes", "fiuU", n_classes).verify()

    def widened(kept: Floats) -> Floats:
        shape = (*kept.shape[:-1], n_terms)
        require(8 * math.prod(shape) <= LARGEST_MB * 2**20, "it has too many coefficients")
        if n_fitted == n_terms:
            return np.ascontiguousarray(kept)
        full = np.zeros(shape)
        full[..., fitted] = kept
        return full

    def errors(name: str) -> Floats | None:
        return widened(take(name, "f", n_outputs, n_fitted)) if name in arrays else None

    def covariance(name: str) -> Covariance:
        size = n_outputs * n_fitted
        root = take(f"{name}_root", "f", size, None) if f"{name}_root" in arrays else None
        require(root is None or root.shape[1] <= size, f"{name}_root has the wrong shape or type")
        return Covariance(take(name, "f", size, size), root)

    theta = take("theta", "f", n_fitted)[None] if n_outputs == 1 else take("theta", "f", n_outputs, n_fitted)
    iterations = take("history_iterations", "iu", None)
    losses = take("history_losses", "f", len(iterations))
    thetas = take("history_thetas", "f", len(iterations), n_outputs, n_fitted)
    record = Record(
        Model(meta.encoding, meta.target, widened(theta), np.array(meta.means)),
        fitted,
        meta.report,
        Evaluation(
            meta.figures,
            ScoreCounts(*take("score_counts", "f", 3, None)) if n_classes == 2 else None,
            meta.thinned,
        ),
        Trace(iterations, losses, widened(thetas)),
        errors("std_errors"),
        errors("contrast_errors"),
        take("effect_errors", "f", n_outputs, None) if "effect_errors" in arrays else None,
        [covariance(name) for name in _COVARIANCES if name in arrays],
    )
    soundness.check_findings(record)
    return record
