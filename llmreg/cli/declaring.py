"""Making a click command from a function, so that each flag is declared once, as an annotated parameter."""

import inspect
import math
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click

from llmreg.cli.repeats import StrictCommand

_NUMBER_WORDS = {int: "INTEGER", float: "NUMBER"}


class Argument:
    def __init__(self, *, help: str, metavar: str | None = None) -> None:
        self.help, self.metavar = help, metavar


class Option:
    """With no `names`, it is named after its parameter, and a boolean one also has a `--no-` form."""

    def __init__(
        self, *names: str, help: str, metavar: str | None = None, min: int | None = None, max: int | None = None
    ) -> None:
        self.names, self.help, self.metavar, self.bounds = names, help, metavar, (min, max)


def command(function: Callable[..., None], name: str | None = None) -> click.Command:
    parameters = inspect.signature(function).parameters.values()

    def call(**values: Any) -> None:
        for parameter in parameters:
            if isinstance(repeated := values[parameter.name], tuple):
                values[parameter.name] = list(repeated) or None
        function(**values)

    declared = [_click_parameter(parameter) for parameter in parameters]
    return StrictCommand(name or function.__name__, callback=call, params=declared, help=function.__doc__)


def _click_parameter(parameter: inspect.Parameter) -> click.Parameter:
    assert get_origin(parameter.annotation) is Annotated, f"{parameter.name} needs an Option or an Argument"
    kind, declared = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = (member for member in get_args(kind) if member is not NoneType)
    if is_repeated := get_origin(kind) is list:
        (kind,) = get_args(kind)
    settings: dict[str, Any] = {"help": declared.help, "metavar": declared.metavar}
    if parameter.default is parameter.empty:
        settings["required"] = True
    else:
        settings |= {"required": False, "default": parameter.default}
    if isinstance(declared, Argument):
        if settings.get("default"):
            settings["help"] += f"  [default: {parameter.default}]"
        return click.Argument([parameter.name], type=_click_type(kind), nargs=-1 if is_repeated else 1, **settings)
    if kind in _NUMBER_WORDS:
        settings["metavar"] = declared.metavar or _NUMBER_WORDS[kind]
    word = parameter.name.replace("_", "-")
    settings["show_default"] = bool(parameter.default)
    if kind is bool:
        return click.Option([parameter.name, *(declared.names or [f"--{word}/--no-{word}"])], is_flag=True, **settings)
    names = [parameter.name, *(declared.names or [f"--{word}"])]
    return click.Option(names, type=_click_type(kind, *declared.bounds), multiple=is_repeated, **settings)


def _click_type(kind: Any, least: int | None = None, most: int | None = None) -> Any:
    if kind is Path:
        return click.Path(path_type=Path)
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if least is None and most is None:
        return kind
    return _Number(least, most) if kind is float else click.IntRange(least, most)


class _Number(click.FloatRange):
    """`nan` is outside no range, and would turn off the limit that the flag sets."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number
