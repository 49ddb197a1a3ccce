"""Nested data in one .npz file, without pickle: a JSON outline, and the arrays that it names."""

import hashlib
import json
import mmap
import os
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpuhc.kernels.arrays import HostArray
from gpuhc.support.output import atomic_write

FORMAT_VERSION = 2
# A larger array that is mapped from a file stays there, and the archive refers to it.
LARGEST_COPY = 256 * 2**20
_BLOCK_BYTES = 2**24
# What reading raises when the bytes are not those that were written.
DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


class NewerFormatError(ValueError):
    """The file is sound, but this version cannot read it."""


@dataclass(frozen=True)
class Linked:
    """An array that is still in the user's own file, which `read` checks first."""

    outline: dict[str, Any]
    folder: Path

    @property
    def places(self) -> tuple[Path, Path]:
        return _places(self.outline.get("numbers", self.outline), self.folder)

    def read(self) -> Any:
        return _Reader({}, self.folder, follow=True).value(self.outline)


def write_archive(path: str | os.PathLike[str], contents: dict[str, Any]) -> None:
    writer = _Writer()
    outline = {name: writer.outline(name, value) for name, value in contents.items()}
    text = np.frombuffer(json.dumps(outline).encode(), np.uint8)
    for file in writer.checks:
        if os.path.exists(path) and os.path.samefile(path, file):
            raise ValueError(f"{path} holds the data of this tree. Save it under another name.")
    with atomic_write(path) as draft, draft.open("wb") as archive:
        np.savez(archive, gpuhc_format=FORMAT_VERSION, outline=text, **writer.arrays)


def read_archive(path: str | os.PathLike[str]) -> tuple[int, dict[str, Any]]:
    """The format and the contents. Raise one of `DAMAGE` for a file that is not an archive."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                version = int(archive["gpuhc_format"])
                if version > FORMAT_VERSION:
                    raise NewerFormatError(
                        f"{path} has format {version}, and this gpuhc reads up to format "
                        f"{FORMAT_VERSION}. Upgrade gpuhc to open it."
                    )
                # NumPy trusts an array's header, and reads to the checksum only if that is right.
                if zipfile.ZipFile(file).testzip() is not None:
                    raise zipfile.BadZipFile("a checksum does not match")
                arrays = dict(archive)
        except OSError as error:  # A damaged offset makes a seek fail.
            raise zipfile.BadZipFile(str(error)) from error
    reader = _Reader(arrays, Path(path).resolve().parent, follow=False)
    outline = json.loads(arrays["outline"].tobytes())
    return version, {name: reader.value(part) for name, part in outline.items()}


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self.checks: dict[str, str] = {}  # The SHA-256 of each file that is referred to.

    def outline(self, name: str, value: Any) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            return self._array(name, value)
        if isinstance(value, pd.DataFrame):
            return self._frame(name, value)
        if sparse.issparse(value):
            rows = value.tocsr()
            parts = [self._array(f"{name}.{part}", getattr(rows, part)) for part in _CSR_PARTS]
            return {"kind": "csr", "shape": list(map(int, rows.shape)), "parts": parts}
        return {"kind": "json", "value": value}

    def _array(self, name: str, array: HostArray) -> dict[str, Any]:
        mapping = _mapping(array)
        if mapping is None:
            layout = array.__array_interface__
            same = (key for key, kept in self.arrays.items() if kept.__array_interface__ == layout)
            name = next(same, name)
            self.arrays[name] = array
            return {"kind": "array", "name": name}
        file = os.path.abspath(str(mapping.filename))
        if file not in self.checks:
            self.checks[file] = _sha256(Path(file))
        return {
            "kind": "reference",
            "path": file,
            "bytes": os.path.getsize(file),
            "sha256": self.checks[file],
            "offset": mapping.offset + array.ctypes.data - mapping.ctypes.data,
            "dtype": array.dtype.str,
            "shape": array.shape,
            "strides": array.strides,
        }

    def _frame(self, name: str, frame: pd.DataFrame) -> dict[str, Any]:
        # The columns of the commonest type of number are one block. Text is coded.
        types = Counter(t for t in frame.dtypes if isinstance(t, np.dtype) and t.kind in "biuf")
        common = max(types, key=types.__getitem__, default=np.dtype(float))
        in_block = [isinstance(dtype, np.dtype) and dtype == common for dtype in frame.dtypes]
        numbers = (frame if all(in_block) else frame.loc[:, in_block]).to_numpy(common)
        coded = []
        for position in np.flatnonzero(np.logical_not(in_block)).tolist():
            column = frame.iloc[:, position]
            if column.dtype in list(types):
                cells = self._array(f"{name}.{position}", column.to_numpy())
                coded.append({"position": position, "codes": cells, "levels": None})
                continue
            if isinstance(column.dtype, pd.CategoricalDtype):
                codes, levels = column.cat.codes.to_numpy(), column.cat.categories
                ordered = bool(column.cat.ordered)
            else:
                (codes, levels), ordered = pd.factorize(column), None
            coded.append(
                {
                    "position": position,
                    "codes": self._array(f"{name}.{position}", codes),
                    "levels": [_plain(level) for level in levels.tolist()],
                    "ordered": ordered,
                }
            )
        return {
            "kind": "frame",
            "columns": [_plain(column) for column in frame.columns.tolist()],
            "numbers": self._array(name, numbers),
            "coded": coded,
        }


@dataclass
class _Reader:
    arrays: dict[str, HostArray]
    folder: Path
    follow: bool  # Whether to open the files that are referred to.

    def value(self, outline: dict[str, Any]) -> Any:
        if not self.follow and outline.get("numbers", outline)["kind"] == "reference":
            return Linked(outline, self.folder)
        match outline["kind"]:
            case "json":
                return outline["value"]
            case "array":
                return self.arrays[outline["name"]]
            case "reference":
                return self._referred(outline)
            case "frame":
                return self._frame(outline)
            case "csr":
                parts = tuple(self.arrays[part["name"]] for part in outline["parts"])
                rows = sparse.csr_array(parts, shape=tuple(outline["shape"]))
                rows.check_format(full_check=True)
                return rows
        raise ValueError("an entry is of no known kind")

    def _frame(self, outline: dict[str, Any]) -> pd.DataFrame:
        frame = pd.DataFrame(self.value(outline["numbers"]), copy=False)
        for coded in outline["coded"]:
            codes, levels = self.value(coded["codes"]), coded["levels"]
            if levels is None:
                column = codes
            elif coded["ordered"] is None:
                column = np.array([*levels, None], object)[codes]
            else:
                column = pd.Categorical.from_codes(codes, levels, coded["ordered"])
            frame.insert(coded["position"], None, column, allow_duplicates=True)
        frame.columns = outline["columns"]
        return frame

    def _referred(self, outline: dict[str, Any]) -> HostArray:
        saved = Path(outline["path"])
        places = [file for file in _places(outline, self.folder) if file.is_file()]
        for file in places:
            if file.stat().st_size == outline["bytes"] and _sha256(file) == outline["sha256"]:
                dtype = np.dtype(outline["dtype"])
                if dtype.kind not in "biuf":
                    break
                content = np.memmap(file, mode="r")
                return np.ndarray(
                    outline["shape"], dtype, content, outline["offset"], outline["strides"]
                )
        raise ValueError(
            f"This needs the tree's data in {saved}, which {'has changed' if places else 'is gone'}"
            ". Put the original file there or beside the saved tree, or build the tree again."
        )


_CSR_PARTS = ("data", "indices", "indptr")


def _places(reference: dict[str, Any], folder: Path) -> tuple[Path, Path]:
    """Where the file was, and beside the archive."""
    return Path(reference["path"]), folder / Path(reference["path"]).name


def _mapping(array: Any) -> np.memmap[Any, Any] | None:
    """The read-only map of a file under a large array, if there is one."""
    if not isinstance(array, np.ndarray) or array.nbytes <= LARGEST_COPY:
        return None
    while isinstance(array.base, np.ndarray):
        array = array.base
    mapped = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    return array if mapped and array.mode == "r" and _is_still_there(array) else None


def _is_still_there(mapping: np.memmap[Any, Any]) -> bool:
    """A map outlives its file's removal, or its replacement by another of the same name."""
    if not os.path.isfile(str(mapping.filename)):
        return False
    mapped = mapping.ravel("K").view(np.uint8)
    with open(str(mapping.filename), "rb") as file:
        file.seek(mapping.offset)
        blocks = (mapped[at : at + _BLOCK_BYTES] for at in range(0, len(mapped), _BLOCK_BYTES))
        return all(file.read(len(block)) == block.tobytes() for block in blocks)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: Any) -> Any:
    """JSON holds text and numbers; anything else, such as a date, is kept as its text."""
    return value if isinstance(value, str | int | float) else str(value)
