"""Writing and reading a model's file."""

import io
import json
import random
from pathlib import Path

import numpy as np
import pytest
from harness import CHURN
from trained import packed, train, unpacked

from logitd.model.file import archive, npz

FORMAT_1 = Path(__file__).parent / "format1"


def test_a_changed_byte_never_changes_a_model():
    arrays = unpacked(train(CHURN, expand="splines+interactions", C=1, clip=0.01).file)
    data, rng = packed(arrays), random.Random(0)
    original, refused = npz.to_bytes(npz.from_bytes(data)), 0
    for position in [*rng.sample(range(len(data)), 100), *range(len(data) - 600, len(data))]:
        changed = bytearray(data)
        changed[position] ^= 1 << rng.randrange(8)
        try:
            assert npz.to_bytes(npz.from_bytes(bytes(changed))) == original
        except npz.Unsound:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    "old_file", [FORMAT_1 / "binary.npz", FORMAT_1 / "multiclass.npz"], ids=lambda path: path.stem
)
def test_numpy_reads_a_file_whose_text_is_written_in_pieces_and_compressed(monkeypatch, old_file):
    monkeypatch.setattr(archive, "_PIECE", 101)
    record = npz.load(old_file)
    plain = npz.to_bytes(record)
    monkeypatch.setattr(npz, "_MANY_TERMS", 1)
    compressed = npz.to_bytes(record)
    assert len(compressed) < len(plain)
    assert npz.to_bytes(npz.from_bytes(compressed)) == compressed
    with np.load(io.BytesIO(compressed)) as ours, np.load(old_file) as theirs:
        for name in ("theta", "terms", "classes"):
            np.testing.assert_array_equal(ours[name], theirs[name], strict=True)
        assert json.loads(ours["meta"].item()) == json.loads(theirs["meta"].item())
