"""Replies on disk. The folder may come from a CI cache, so nothing in it is trusted."""

import contextlib
import sqlite3
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import diskcache
import msgspec

from llmreg.core.types import Record
from llmreg.providers.cache_folder import DAY, cache_folder, make_cache_folder
from llmreg.providers.endpoint import Reply

T = TypeVar("T")
_RAW = diskcache.core.MODE_RAW
# Passing every setting overrides whatever the database holds. Culling waits for `close`.
_SETTINGS = diskcache.DEFAULT_SETTINGS | {"cull_limit": 0, "sqlite_mmap_size": 0, "sqlite_cache_size": 500}
_ANY_NUMBER = ("count", "size", "hits", "misses", "sqlite_cache_size")
_SCHEMA = {("table", "Settings"), ("table", "Cache")} | {
    ("trigger", f"Settings_{name}")
    for name in ("count_insert", "count_delete", "size_insert", "size_update", "size_delete")
}


class _InlineDisk(diskcache.Disk):  # type: ignore[misc]
    """Bytes in the database and nothing else: never unpickles, never opens or deletes a file that a row names."""

    def store(self, value: bytes, read: bool, key: Any = None) -> tuple[int, int, None, bytes]:
        return 0, _RAW, None, value

    def fetch(self, mode: int, filename: Any, value: Any, read: bool) -> bytes:
        if mode != _RAW or not isinstance(value, bytes):
            raise OSError("altered cache value")
        return value

    def get(self, key: Any, raw: bool) -> Any:
        return key

    def remove(self, file_path: Any) -> None:
        return


class _Entry(Record):
    """All samples of one request. They expire and refresh together, so old and new never mix."""

    born: float
    samples: dict[int, msgspec.Raw]


_decode_entry = msgspec.msgpack.Decoder(_Entry).decode
_decode_reply = msgspec.msgpack.Decoder(Reply).decode


class ReplyCache:
    """A cache that cannot be used is never fatal: `notify` is told and the run goes on without it."""

    def __init__(self, notify: Callable[[str], None], ttl_days: float = 7, refresh: bool = False) -> None:
        self.folder = cache_folder()
        self._notify = notify
        self._ttl = ttl_days * DAY
        self._born_after = time.time() - (0 if refresh else self._ttl)
        self._store: Any = None
        self._usable, self._writable, self._rebuilt, self._wrote = True, True, False, False

    def get(self, key: str, sample: int) -> Reply | None:
        entry = self._attempt(lambda store: self._entry(store, key))
        if entry is None or sample not in entry.samples:
            return None
        try:
            reply = _decode_reply(entry.samples[sample])
        except (ValueError, RecursionError):
            return None
        reply.served = sys.intern(reply.served)  # every sample keeps it
        return reply

    def put(self, replies: list[tuple[str, int, Reply]]) -> None:
        def write(store: Any) -> None:
            with store.transact():
                for key, sample, reply in replies:
                    entry = self._entry(store, key) or _Entry(time.time(), {})
                    entry.samples[sample] = msgspec.Raw(msgspec.msgpack.encode(reply))
                    store.set(key, msgspec.msgpack.encode(entry), expire=entry.born + self._ttl + DAY - time.time())

        if self._writable:
            self._wrote = True
            self._attempt(write)

    def size(self) -> tuple[int, int]:
        """The number of requests stored, and the bytes on disk."""
        return self._attempt(lambda store: (len(store), store.volume())) or (0, 0)

    def clear(self) -> None:
        self._attempt(lambda store: store.clear())

    def close(self) -> None:
        if self._wrote and self._writable:
            self._attempt(lambda store: store.cull())
        if self._store is not None:
            self._store.close()

    def _entry(self, store: Any, key: str) -> _Entry | None:
        data = store.get(key)
        try:
            entry = _decode_entry(data) if data else None
        except (ValueError, RecursionError):
            return None
        return entry if entry and entry.born >= self._born_after else None

    def _attempt(self, action: Callable[[Any], T]) -> T | None:
        if not self._usable:
            return None
        try:
            if self._store is None:
                self._store = self._open()
            return action(self._store)
        except (sqlite3.DatabaseError, diskcache.Timeout, OSError, TypeError, ValueError) as error:
            # SQLITE_ERROR, the code for a missing table or column, is damage too.
            damaged = getattr(error, "sqlite_errorname", "SQLITE_ERROR").startswith(
                ("SQLITE_ERROR", "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_CONSTRAINT")
            ) and not isinstance(error, OSError | diskcache.Timeout)
            if damaged and not self._rebuilt:
                self._rebuild()
                return self._attempt(action)
            self._notify(
                f"The cache in {self.folder} cannot be used ({error or 'locked'}); answers are not being kept."
            )
            self._usable, self._writable = self._store is not None and self._writable, False
            return None

    def _files(self) -> list[Path]:
        return [self.folder / f"{diskcache.core.DBNAME}{suffix}" for suffix in ("", "-wal", "-shm", "-journal")]

    def _rebuild(self) -> None:
        self._notify(f"The cache in {self.folder} was damaged and has been rebuilt.")
        if self._store is not None:
            self._store.close()
        self._store, self._rebuilt = None, True
        for path in self._files():
            with contextlib.suppress(OSError):
                path.unlink()

    def _open(self) -> Any:
        if any(path.is_symlink() for path in self._files()):
            raise ValueError("a link to another file")
        make_cache_folder(self.folder)
        if self._files()[0].exists():
            self._inspect()
        return diskcache.Cache(self.folder, timeout=20, disk=_InlineDisk, **_SETTINGS)

    def _inspect(self) -> None:
        """diskcache turns stored settings into attributes and pragmas, so check them before it reads them."""
        with contextlib.closing(sqlite3.connect(self._files()[0], timeout=20)) as database:
            found = set(database.execute("SELECT type, name FROM sqlite_master WHERE type != 'index'"))
            if not found <= _SCHEMA:
                raise ValueError("unexpected tables")
            if found:
                for name, value in database.execute("SELECT key, value FROM Settings"):
                    if not (isinstance(value, int) if name in _ANY_NUMBER else value == _SETTINGS.get(name, ...)):
                        raise ValueError("unexpected settings")
