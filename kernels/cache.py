"""Keep compiled kernels on disk, each in a file that is named for all that went into it.

Numba's own cache checks only a function's own file, passes over folders that it cannot write to,
and fails on a damaged file or a full disk.
"""

import hashlib
import os
import pickle
import re
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import AppDirs

_KERNELS = Path(__file__).resolve().parent
_IMPORT = re.compile(rb"^from gpuhc\.kernels([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_DIGEST_BYTES = hashlib.sha256().digest_size


@cache
def folders() -> tuple[Path, ...]:
    """Kernels are looked for in all of these, and kept in the first that can be written to."""
    if chosen := numba.config.CACHE_DIR:  # type: ignore[attr-defined]
        return (Path(chosen) / "gpuhc",)
    return _KERNELS / "__pycache__", Path(AppDirs("numba", False).user_cache_dir) / "gpuhc"


@cache
def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


@cache
def _sources(file: Path) -> frozenset[bytes]:
    """The digests of a file and of every file of kernels that it imports, directly or not."""
    text = file.read_bytes() if file.is_file() else b""
    found = {hashlib.sha256(text).digest()}
    for module, names in _IMPORT.findall(text):
        path = _KERNELS.joinpath(*module.decode().split("."))
        for imported in (path, *(path / name for name in re.findall(r"\w+", names.decode()))):
            if imported.with_suffix(".py").is_file():
                found |= _sources(imported.with_suffix(".py"))
    return frozenset(found)


def fingerprint(value: Any) -> str:
    """Changes with the sources that a function may inline, and with the values that it captures."""
    if not isinstance(value, FunctionType):
        return repr(value)
    captured = [fingerprint(cell.cell_contents) for cell in value.__closure__ or ()]
    name = f"{value.__module__} {value.__name__} {value.__code__.co_firstlineno} {captured}"
    sources = sorted(_sources(Path(value.__code__.co_filename)))
    return hashlib.sha256(b"".join([name.encode(), *sources])).hexdigest()[:12]


def read_cached(name: str) -> bytes | None:
    """None for a file that is missing or damaged."""
    for folder in folders():
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
            if digest == hashlib.sha256(content).digest():
                return content
    return None


def write_cached(name: str, content: bytes) -> None:
    """On a full or read-only disk, nothing is kept."""
    if folder := writable_folder():
        draft = folder / f"{uuid.uuid4().hex}.draft"
        with suppress(OSError):
            try:
                draft.write_bytes(hashlib.sha256(content).digest() + content)
                draft.replace(folder / name)
            finally:
                draft.unlink(missing_ok=True)


class KernelCache(NullCache):
    def __init__(self, function: Any) -> None:
        self._function = function

    def _file_name(self, signature: Any, codegen: Any) -> str:
        # The last part names the processor's instructions, so no kernel runs where it cannot.
        facts = sys.version_info[:2], numba.__version__, signature, codegen.magic_tuple()
        key = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
        return f"{self._function.__qualname__}-{key}.kernel"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        pickled = read_cached(self._file_name(sig, target_context.codegen()))
        if pickled is None:
            return None
        target_context.refresh()
        return CompileResult._rebuild(target_context, *pickle.loads(pickled))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:
            write_cached(self._file_name(sig, cres.codegen), serialize.dumps(cres._reduce()))
