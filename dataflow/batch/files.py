"""The files of a code base."""

from collections.abc import Collection
from pathlib import Path

from dataflow.errors import InputError


def files_under(folder: str, extensions: Collection[str]) -> list[str]:
    """In order of their paths, without hidden ones."""
    visible = (p for p in Path(folder).rglob("*") if not any(part[0] == "." for part in p.relative_to(folder).parts))
    files = [str(path) for path in sorted(visible) if path.suffix.lower() in extensions and path.is_file()]
    if not files:
        raise InputError(f"this folder holds no file that ends in {', '.join(sorted(extensions))}", folder)
    return files
