"""Writes files so that a full disk or an interruption does not cost the user the earlier contents."""

from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory

from ..errors import InputError


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None


def replace_file(path: Path, content: bytes) -> None:
    """Whole or not at all. A link is followed, and permissions are kept."""
    target = path.resolve()
    try:
        with TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(content)
            if target.exists():
                copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
