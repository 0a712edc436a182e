"""The keys of an `http` target."""

from typing import Any, Literal

from llmreg.core.errors import UsageError
from llmreg.core.jsondata import compiled_path
from llmreg.providers.spec import require_url
from llmreg.targets.application import ApplicationSpec

PARTS = ("output", "retrieved", "messages", "session")


class HttpSpec(ApplicationSpec, kw_only=True):
    http: str
    method: Literal["POST", "PUT", "GET"] = "POST"
    headers: dict[str, str] = {}
    body: Any = None
    output: str | None = None
    retrieved: str | None = None
    messages: str | None = None
    session: str | None = None
    events: list[str] | None = None
    snapshots: bool | None = None

    def __post_init__(self) -> None:
        if not self.http.startswith("${"):
            require_url(self.http, "http")
        for path in self.paths.values():
            compiled_path(path)
        if self.events == []:
            raise UsageError("'events' is empty", "Name the events that hold the answer, or leave it out.")
        if self.method == "GET" and not isinstance(self.body, dict | None):
            raise UsageError(
                "with GET, 'body' is sent as query parameters, so it must be a mapping",
                'Write, for example, body: {q: "{{ input }}"}.',
            )

    @property
    def paths(self) -> dict[str, str]:
        """The JSONPaths that are set, by the name of their part."""
        return {part: path for part in PARTS if (path := getattr(self, part))}
