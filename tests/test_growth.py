"""The rule for a model's concurrency, against simulated servers on a simulated clock."""

import heapq
import random
import statistics
from typing import NamedTuple

import pytest

from llmreg.providers.growth import USUAL_WIDTH, WIDEST, Growth

PLENTY = 10_000


class Simulated(NamedTuple):
    seconds: float
    waits: list[float]  # each call's latency, over what it would have been alone
    slowest: float
    peak: int
    refused: int


def simulate(work, slots=PLENTY, least=1, most=WIDEST, timeout=120, room=PLENTY):
    """`work` is the seconds that each call needs. The server works on `slots` at once, and holds `room` at most."""
    growth, todo = Growth(least, most, timeout), list(reversed(work))
    free_at, running, now, waits, slowest, peak, refused = [0.0] * min(slots, 2 * WIDEST), [], 0.0, [], 0, 0, 0
    while todo or running:
        while todo and len(running) < growth.width:
            ticket = growth.start_call()
            if len(running) >= room:
                refused += 1
                growth.end_call()
                growth.note_failure(ticket)
                continue
            needs = todo.pop()
            end = max(now, heapq.heappop(free_at)) + needs
            heapq.heappush(free_at, end)
            heapq.heappush(running, (end, len(todo), now, needs, ticket))
            peak = max(peak, len(running))
        now, _, started, needs, ticket = heapq.heappop(running)
        growth.end_call()
        growth.measure(ticket, now - started)
        waits.append((now - started) / needs)
        slowest = max(slowest, now - started)
    return Simulated(now, waits, slowest, peak, refused)


def noisy(seed, calls, sigma=0.5):
    rng = random.Random(seed)
    return [rng.lognormvariate(0, sigma) for _ in range(calls)]


@pytest.mark.parametrize("least, seconds", [(1, 12), (USUAL_WIDTH, 8)])
def test_a_server_with_room_is_soon_sent_the_most(least, seconds):
    done = simulate([1] * 1000, least=least)
    assert done.seconds <= seconds
    assert done.peak == WIDEST


@pytest.mark.parametrize("least, usually, at_worst", [(1, 25, 63), (USUAL_WIDTH, 16, 35)])
def test_noise_does_not_keep_it_narrow(least, usually, at_worst):
    seconds = [simulate(noisy(seed, 1000), least=least).seconds for seed in range(20)]
    assert statistics.median(seconds) < usually
    assert max(seconds) < at_worst


@pytest.mark.parametrize("slots", [1, 2, 4, 32])
def test_a_server_with_few_slots_is_kept_busy_and_not_flooded(slots):
    done = simulate([1] * 200 * slots, slots)
    assert slots < done.peak <= (2 if slots == 1 else 4) * slots
    assert statistics.fmean(done.waits) < (1.5 if slots == 2 else 1.2)
    assert done.seconds < 230


def test_a_noisy_server_that_answers_one_at_a_time_is_not_flooded():
    runs = [simulate(noisy(seed, 300), slots=1) for seed in range(20)]
    assert statistics.median(statistics.median(run.waits) for run in runs) < 1.01
    assert max(run.peak for run in runs) <= 16


def test_a_first_call_that_loads_the_model_is_not_taken_for_the_usual():
    done = simulate([30] + [1] * 200, slots=1)
    assert done.peak <= 4
    assert statistics.median(done.waits) == 1


def test_it_does_not_try_a_width_that_could_time_out():
    assert simulate([70] * 50, slots=1).slowest == 70


def test_cases_that_are_slower_in_themselves_do_not_narrow_it_for_long():
    assert simulate([1] * 1000 + [5] * 3000).seconds < 11 + 1.5 * 5 * 3000 / WIDEST


def test_a_server_that_turns_calls_away_is_sent_fewer():
    done = simulate([1] * 3000, room=40)
    assert done.refused < 100
    assert done.seconds < 110


def test_it_keeps_to_its_bounds():
    assert simulate([1] * 1000, most=100).peak == 100
    assert simulate([1] * 200, slots=1, least=USUAL_WIDTH).peak <= 2 * USUAL_WIDTH
