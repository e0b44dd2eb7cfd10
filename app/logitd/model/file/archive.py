"""Arrays in a zip, as NumPy lays them out, written and read a piece at a time.

NumPy keeps text at four bytes a character, and `np.savez` and `np.load` hold several copies of it. For a model
with a million levels that would be a gigabyte.
"""

import codecs
import io
import math
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from logitd.model.file.soundness import require

_PIECE = 2**20  # characters or bytes


def pack(arrays: dict[str, NDArray[Any] | str | list[str]], compress_text: bool) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compresslevel=1) as archive:
        for name, value in arrays.items():
            compresses = compress_text and not isinstance(value, np.ndarray)
            archive.compression = zipfile.ZIP_DEFLATED if compresses else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                if isinstance(value, np.ndarray):
                    np.lib.format.write_array(file, value, allow_pickle=False)
                else:
                    _write_text(file, value)
    return buffer.getvalue()


def _write_text(file: IO[bytes], value: str | list[str]) -> None:
    width = max(1, len(value) if isinstance(value, str) else max(map(len, value)))
    shape = () if isinstance(value, str) else (len(value),)
    np.lib.format.write_array_header_1_0(
        file, {"descr": f"<U{width}", "fortran_order": False, "shape": shape}
    )
    step = _PIECE if isinstance(value, str) else max(1, _PIECE // width)
    for start in range(0, len(value), step):
        piece = value[start : start + step]
        file.write(
            piece.encode("utf-32-le") if isinstance(piece, str) else np.array(piece, f"<U{width}").tobytes()
        )


class Member:
    """One array of an archive. Its header is checked at once, and its contents are read when asked for."""

    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        require(
            info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "its compression is unknown"
        )
        self._archive, self._info = archive, info
        with archive.open(info) as file:
            require(np.lib.format.read_magic(file) == (1, 0), "an array's header is unknown")
            self.shape, self._is_fortran, self.dtype = np.lib.format.read_array_header_1_0(file)
            self._header_size = file.tell()
        require(self.dtype.kind in "fiuU", "it holds objects other than numbers and text")
        self.size = math.prod(self.shape)
        require(
            self.size * self.dtype.itemsize == info.file_size - self._header_size,
            "an array is not the size that it declares",
        )

    def array(self) -> NDArray[Any]:
        data = bytearray()
        for piece in self._pieces():
            data += piece
        return np.frombuffer(data, self.dtype).reshape(self.shape, order="F" if self._is_fortran else "C")

    def text(self) -> str:
        codec = "utf-32-be" if self.dtype.str.startswith(">") else "utf-32-le"
        return "".join(codecs.iterdecode(self._pieces(), codec)).rstrip("\0")

    def verify(self) -> None:
        """zipfile compares the checksum once all is read."""
        for _ in self._pieces():
            pass

    def _pieces(self) -> Iterator[bytes]:
        with self._archive.open(self._info) as file:
            file.read(self._header_size)
            while piece := file.read(_PIECE):
                yield piece
