"""What an async check may ask for: a judge's reply, embeddings, a link's status or the user's own function.

A check is given only data. These functions find the sample that is being graded, and count their calls on it.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from llmreg.checks.base import Resources
from llmreg.core.errors import SampleError
from llmreg.core.tasks import together
from llmreg.core.usercode import Functions
from llmreg.formats.base import Request
from llmreg.providers.caller import Caller
from llmreg.providers.endpoint import Reply
from llmreg.providers.meter import Meter
from llmreg.providers.model import Model

if TYPE_CHECKING:
    from llmreg.providers.links import LinkStatus


class Services(NamedTuple):
    resources: Resources
    caller: Caller


current: ContextVar[Services] = ContextVar("services")


def judges() -> list[Model]:
    return current.get().resources.judges


async def ask_judge(judge: Model, request: Request, vet: Callable[[Reply], object]) -> Reply:
    return await current.get().caller.call(judge, request, "judge", vet)


async def embeddings(texts: list[str]) -> list[bytes]:
    resources, caller = current.get()
    unnumbered = Caller(caller.broker, Meter())  # a text's embedding is the same for every sample
    replies = await together([unnumbered.call(resources.embedder(), text, "embedding") for text in texts])
    caller.meter.others += unnumbered.meter.others
    return [reply.vector for reply in replies]


async def link_statuses(urls: list[str], allow_hosts: tuple[str, ...], timeout: float) -> "list[LinkStatus]":
    broker = current.get().caller.broker
    if broker.offline:
        raise SampleError("links cannot be checked under --offline")
    return await together([broker.link_checker().status(url, allow_hosts, timeout) for url in urls])


def user_functions() -> Functions:
    return current.get().resources.workspace.functions


def redact(text: str) -> str:
    return current.get().caller.redact(text)
