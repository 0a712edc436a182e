"""Where the cache is. It stands apart from the cache itself, whose imports are slow."""

import os
from pathlib import Path

DAY = 86_400


def cache_folder() -> Path:
    return Path(os.environ.get("LLMREG_CACHE_DIR") or ".llmreg/cache")


def make_cache_folder(folder: Path) -> None:
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
