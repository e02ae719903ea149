"""Replacing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block ends well. Links and permissions are kept."""
    target = Path(path).resolve()
    # Beside the target, since a rename is atomic only within one file system.
    with TemporaryDirectory(dir=target.parent, prefix=".duckmine") as folder:
        draft = Path(folder, "draft")
        yield draft
        with open(draft, "rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
