"""A table of classes, each of which is imported only when it is looked up."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar

T = TypeVar("T")


class Registry(Mapping[str, type[T]]):
    """`places` gives each name's class as `module.Class`, within the package."""

    def __init__(self, package: str, places: dict[str, str]) -> None:
        self._package, self._places = package, places

    def __getitem__(self, name: str) -> type[T]:
        module, _, class_name = self._places[name].partition(".")
        found: type[T] = getattr(import_module(f"{self._package}.{module}"), class_name)
        return found

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
