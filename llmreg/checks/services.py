"""What an async check may ask for: a model's reply, embeddings, a link's status or the user's own function.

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
from llmreg.providers.endpoint import Endpoint, Reply
from llmreg.providers.entailment import Relation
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
    model = current.get().resources.embedder()
    return [reply.vector for reply in await together([_call_once(model, text, "embedding") for text in texts])]


async def relation(premise: str, claim: str) -> Relation:
    reply = await _call_once(current.get().resources.entailment, (premise, claim), "entailment")
    return Relation(0, 0, 1) if is_forecast() else Relation.of(reply)


async def _call_once(model: Endpoint, request: object, role: str) -> Reply:
    """Call a model whose reply is the same for every sample."""
    caller = current.get().caller
    unnumbered = Caller(caller.broker, Meter())
    reply = await unnumbered.call(model, request, role)
    caller.meter.others += unnumbered.meter.others
    return reply


def is_forecast() -> bool:
    """Whether calls are only being counted, and get blank replies."""
    from llmreg.providers.broker import DryRunBroker

    return isinstance(current.get().caller.broker, DryRunBroker)


async def link_statuses(urls: list[str], allow_hosts: tuple[str, ...], timeout: float) -> "list[LinkStatus]":
    broker = current.get().caller.broker
    if broker.offline:
        raise SampleError("links cannot be checked under --offline, since that takes the network; run without it")
    return await together([broker.link_checker().status(url, allow_hosts, timeout) for url in urls])


def user_functions() -> Functions:
    return current.get().resources.workspace.functions


def redact(text: str) -> str:
    return current.get().caller.redact(text)
