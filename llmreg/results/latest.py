"""Each suite file's last report. `reports/current.json` is that of the last file that was run alone."""

import contextlib
import mmap
from pathlib import Path

import msgspec

from llmreg.core.files import write_atomic
from llmreg.suite.locate import CURRENT, REPORTS, is_default, report_file, report_folder, suite_id

_FORMS = (".json", ".md", ".html")


class _Origin(msgspec.Struct):
    config: str

    def __post_init__(self) -> None:
        raise _OriginRead(self.config)


class _OriginRead(Exception):
    """Ends the reading there, since the results that follow may run to hundreds of megabytes."""


class _Heading(msgspec.Struct):
    run: _Origin


def own_report(suite: Path) -> Path:
    return report_folder(suite) / CURRENT.name


def _owner_of_current() -> Path | None:
    try:
        with CURRENT.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            try:
                msgspec.json.decode(content, type=_Heading)
            except _OriginRead as origin:
                return Path(str(origin))
    except (OSError, ValueError, RecursionError):  # whoever opens it is told what is wrong
        pass
    return None


def latest_report(name: Path | str | None, suite: Path | str | None) -> Path:
    """The report of that name. No name, or a bare `current.json`, means the suite file's last."""
    means_last = name is None or (str(name) == CURRENT.name and not Path(name).exists())
    if means_last and suite and (own := own_report(Path(suite))).exists():
        owner = _owner_of_current()
        if not CURRENT.exists() or (owner and suite_id(owner) != suite_id(suite)):
            return own
    return report_file(name, suite)


def set_aside(unless_of: Path | None = None) -> None:
    """Leave no report at `reports/current.json` that could be taken for that of the run that now begins."""
    if not CURRENT.exists():  # then any pages are those of a run of several files
        for form in (".md", ".html"):
            with contextlib.suppress(OSError):
                CURRENT.with_suffix(form).unlink()
    owner = _owner_of_current()
    if owner is None or (unless_of and suite_id(owner) == suite_id(unless_of)):
        return
    own = own_report(owner)
    is_only_copy = is_default(owner) or not own.exists()
    own.parent.mkdir(parents=True, exist_ok=True)
    for form in _FORMS:
        with contextlib.suppress(FileNotFoundError):
            if is_only_copy or form == ".html":
                CURRENT.with_suffix(form).replace(own.with_suffix(form))
            else:
                CURRENT.with_suffix(form).unlink()


def forget_own_report(suite: Path) -> None:
    for form in _FORMS:
        own_report(suite).with_suffix(form).unlink(missing_ok=True)


def copy_to_current(suite: Path) -> None:
    for form in (".json", ".md"):
        with own_report(suite).with_suffix(form).open("rb") as file:
            write_atomic(CURRENT.with_suffix(form), file)


def is_report_of(config: str, path: Path, suite: Path) -> bool:
    """Whether the report at `path`, which names its suite file `config`, was made from this one."""
    made_in = [folder.parent for folder in path.absolute().parents if folder.name == REPORTS.name][:1]
    for folder in (*made_in, Path()):
        if (folder / config).is_file():
            return suite_id(folder / config) == suite_id(suite)
    # It comes from another checkout or folder, so only the ends of the paths can agree.
    named, here = Path(config).parts, Path(suite_id(suite)).parts
    shared = min(len(named), len(here))
    return shared > 0 and named[-shared:] == here[-shared:]
