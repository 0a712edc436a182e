"""Keeping a worker process going, and finding which call is to blame when it crashes or hangs."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

from msgspec import Struct

from llmreg.core.errors import SampleError, UsageError
from llmreg.core.text import excerpt
from llmreg.core.usercode import Answerer, Crashed, Raised, Returned, StateLost, TimedOut
from llmreg.targets.process import Launch, Process

_LONGEST_ERROR = 2000
# Once so many calls in a row have hung by themselves, the rest are taken to hang too, and are not tried one by one.
_HANGS_IN_A_ROW = 3


class Call(Struct, kw_only=True):
    message: dict[str, Any]  # `kind`, `function`, `capture` and the arguments
    timeout: float
    seconds_held: Callable[[], float] | None = None  # by llmreg, which do not count towards the time-out
    answerer: Answerer | None = None
    identity: Hashable = None  # the same when a call is made again, so that a suspect is known
    opens: str = ""  # the session that it begins
    continues: str = ""  # a session that the process must know


class Retake(Exception):
    """The call was lost together with others. Made again, it runs alone, which shows whether it was to blame."""


class Supervisor:
    """One process at a time, which is started when a call needs it.

    With `hurried`, somebody is waiting for each call: a time-out is final, and the next process starts at once.
    """

    def __init__(self, launch: Launch, hurried: bool = False) -> None:
        self.launch, self._hurried = launch, hurried
        self._processes: list[Process] = []  # the last is the current one
        self._starting = asyncio.Lock()
        self._turns = _Turns()
        self._suspects: set[Hashable] = set()  # lost with a process, so they run alone
        self._hung: set[Hashable] = set()  # known to have hung, so their retries run only beside each other
        self._hangs_in_a_row = 0
        self._import_error: UsageError | None = None
        self._left_sessions: set[str] = set()  # those of processes that ended with no call to blame

    @property
    def parameters(self) -> dict[str, list[str]]:
        """Of each function, once a process has started."""
        return self._processes[-1].parameters

    async def start(self) -> Process:
        """The current process, or a new one. Raises `UsageError` if the functions cannot be imported."""
        if self._processes and self._processes[-1].is_usable:
            return self._processes[-1]
        async with self._starting:
            if self._import_error:
                raise self._import_error
            if not (self._processes and self._processes[-1].is_usable):
                await self._replace()
            return self._processes[-1]

    async def stop(self) -> None:
        await asyncio.gather(*(process.stop() for process in self._processes))
        if self.launch.observed:
            self.launch.observed.settle()

    async def call(self, call: Call) -> Returned:
        """One try. Raises `Retake`, `StateLost`, `Raised`, `TimedOut`, `Crashed` or `SampleError`."""
        await self._turns.take(lambda: self._group(call))
        try:
            process = await self.start()
            if call.continues and call.continues not in process.sessions:
                raise self._lost(call.continues)
            if call.opens:
                process.sessions.add(call.opens)
            pending = await process.call(call.message, call.timeout, call.answerer, call.seconds_held)
            outcome = pending.outcome.result()
            if outcome["type"] == "result":
                self._suspects.discard(call.identity)
                self._hung.discard(call.identity)
                self._hangs_in_a_row = 0
                return self._read(outcome)
            if self._hurried and outcome["type"] == "timeout":
                raise TimedOut
            is_to_blame = self._blame(call, outcome["type"] == "timeout", pending.had_company)
        finally:
            self._turns.give_back()
        if not is_to_blame:
            raise Retake
        if not pending.had_company:  # otherwise it ends after its last call
            await process.kill()
        raise TimedOut if outcome["type"] == "timeout" else Crashed(outcome["how"])

    def _group(self, call: Call) -> object:
        if call.identity in self._hung:
            return "hung"
        if call.identity in self._suspects and self._hangs_in_a_row < _HANGS_IN_A_ROW:
            return object()
        return "ordinary"

    def _blame(self, call: Call, timed_out: bool, had_company: bool) -> bool:
        """Note a call that got no result, and say whether that was its own fault."""
        self._suspects.add(call.identity)
        if not timed_out:
            self._hung.discard(call.identity)
            self._hangs_in_a_row = 0
            return not had_company
        if call.identity not in self._hung:
            if had_company and self._hangs_in_a_row < _HANGS_IN_A_ROW:
                return False
            self._hung.add(call.identity)
            self._hangs_in_a_row += 1
        return True

    async def _replace(self) -> None:
        if self._processes and not self._hurried:
            await asyncio.wait([self._processes[-1].ended])  # the next may need its ports and files
        for old in self._processes:
            if old.ended_unprompted:
                self._left_sessions |= old.sessions
        process = Process(self.launch)
        try:
            await process.start()
        except UsageError as error:
            self._import_error = None if self._hurried else error
            raise
        self._processes = [*(old for old in self._processes if not old.ended.done()), process]

    def _lost(self, session: str) -> SampleError:
        if session in self._left_sessions:  # starting again could go on for ever
            return Crashed("its process ended between two turns of the conversation")
        return StateLost("the process that held the conversation has ended")

    def _read(self, result: dict[str, Any]) -> Returned:
        if (error := result.get("error")) is None:
            is_object = result.get("is_object", False)
            return Returned(result["value"], is_object, result["seconds"], result["left_caller_running"])
        if "not_data" in error:
            raise SampleError(error["not_data"])
        # Redact before cutting, or half a key would be left.
        text = excerpt(self.launch.log.redact(error["text"]), _LONGEST_ERROR)
        raise Raised(f"{error['name']}: {text}", error["classes"], error["cause_classes"], error["status"])


class _Turns:
    """Calls of one group may run together. They are let in in the order in which they came."""

    def __init__(self) -> None:
        self._running = 0
        self._running_group: object = None
        self._waiting: deque[tuple[Callable[[], object], asyncio.Future[None]]] = deque()

    async def take(self, group: Callable[[], object]) -> None:
        """A call's group may change while it waits."""
        if not self._waiting and self._let_in(group()):
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((group, turn))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.give_back()
            raise

    def give_back(self) -> None:
        self._running -= 1
        while self._waiting:
            group, turn = self._waiting[0]
            if not turn.done():
                if not self._let_in(group()):
                    return
                turn.set_result(None)
            self._waiting.popleft()

    def _let_in(self, group: object) -> bool:
        if self._running and group != self._running_group:
            return False
        self._running = self._running + 1
        self._running_group = group
        return True
