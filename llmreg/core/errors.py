"""The three ways in which work can go wrong without being a bug in llmreg."""

from collections.abc import Iterable

_MOST_CHOICES_LISTED = 45


class UsageError(Exception):
    """A bad suite, file, flag or key. The command ends with exit code 2."""

    def __init__(self, cause: str, fix: str = "", where: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.where = where

    def at(self, where: str) -> "UsageError":
        """Place the error, unless it has a more exact place already."""
        self.where = self.where or where
        return self

    def __str__(self) -> str:
        message = f"{self.where}: {self.cause}" if self.where else self.cause
        return f"{message}\n{self.fix}" if self.fix else message


class SampleError(Exception):
    """One sample or check could not be completed. It is recorded as an error and the run goes on."""


class RequestRefused(SampleError):
    """The endpoint gave its last word on this request, so taking the sample again would only repeat that."""


class RunStopped(Exception):
    """No further call can help. The run ends with what it has; `misuse` makes that exit code 2."""

    def __init__(self, reason: str, misuse: bool = False) -> None:
        super().__init__(reason)
        self.misuse = misuse


def unknown(what: str, name: object, valid: Iterable[str], where: str = "") -> UsageError:
    """The error for a name that does not exist, with the nearest one that does."""
    choices = list(valid)
    nearest = _nearest(str(name), choices)
    listed = ", ".join(choices[:_MOST_CHOICES_LISTED]) + (", ..." if len(choices) > _MOST_CHOICES_LISTED else "")
    fix = f"Did you mean '{nearest}'?" if nearest else f"Valid here: {listed or 'none'}."
    return UsageError(f"unknown {what} '{name}'", fix, where)


def _nearest(name: str, choices: list[str]) -> str | None:
    """Words may come in either order, so that 'calls_tool' leads to 'tool_calls'."""
    import difflib

    reordered = {"_".join(reversed(choice.split("_"))): choice for choice in choices}
    spellings = reordered | {choice: choice for choice in choices}
    return next((spellings[match] for match in difflib.get_close_matches(name, spellings, n=1)), None)
