"""Writing each message of a conversation once, although every later call repeats it."""

from msgspec.structs import replace

from llmreg.core.messages import Message
from llmreg.core.text import digest
from llmreg.core.types import Record
from llmreg.providers.reply import CapturedCall, Reply

_NAME_BYTES = 12


class Thread(Record, array_like=True):
    """A list of messages: those of an earlier thread, and then some more."""

    earlier: str  # a name, which is a hash of all its messages
    added: list[Message]


def _name_with(name: str, message: Message) -> str:
    return digest([name, message], _NAME_BYTES)


class ThreadWriter:
    def __init__(self) -> None:
        self._written: set[str] = set()

    def take_from(self, reply: Reply) -> tuple[Reply, list[Thread]]:
        """The reply without its lists of messages, and those lists: its history, and two for each captured call."""
        if not (reply.history or reply.calls):
            return reply, []
        threads, calls = [self._thread(reply.history or [])], []
        for call in reply.calls or ():
            threads += [self._thread(list(call.preamble)), self._thread(call.step.input)]
            calls.append(CapturedCall(replace(call.step, input=[]), (), call.options))
        return replace(reply, history=reply.history and [], calls=reply.calls and calls), threads

    def _thread(self, messages: list[Message]) -> Thread:
        name, thread = "", Thread("", [])
        for message in messages:
            name = _name_with(name, message)
            if name in self._written:
                thread.earlier = name
            else:
                self._written.add(name)
                thread.added.append(message)
        return thread


class ThreadReader:
    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Message]] = {}  # by a thread's name, the one before it and its last message

    def put_back(self, reply: Reply, threads: list[Thread]) -> bool:
        """False if the line that held some of its messages is lost."""
        for thread in threads:
            name = thread.earlier
            for message in thread.added:
                before, name = name, _name_with(name, message)
                self._links[name] = before, message
        try:
            history, *of_calls = map(self._messages, threads)
        except KeyError:
            return False
        if reply.history is not None:
            reply.history = history
        for call, preamble, sent in zip(reply.calls or (), of_calls[::2], of_calls[1::2], strict=True):
            call.preamble, call.step.input = tuple(preamble), sent
        return True

    def _messages(self, thread: Thread) -> list[Message]:
        name, earlier = thread.earlier, []
        while name:
            name, message = self._links[name]
            earlier.append(message)
        return [*reversed(earlier), *thread.added]
