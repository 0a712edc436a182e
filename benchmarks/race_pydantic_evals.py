"""The race's work, done with pydantic-evals and the provider's own SDK. race.py runs it."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator

PROVIDER, MODEL, SERVER, IN_FLIGHT, OPENING, FORBIDDEN = sys.argv[1:]


def openai():
    from openai import AsyncOpenAI

    create = AsyncOpenAI(base_url=f"{SERVER}/v1").chat.completions.create

    async def ask(question):
        return (await create(model=MODEL, messages=[{"role": "user", "content": question}])).choices[0].message.content

    return ask


def anthropic():
    from anthropic import AsyncAnthropic

    create = AsyncAnthropic(base_url=SERVER).messages.create

    async def ask(question):
        reply = await create(model=MODEL, max_tokens=1024, messages=[{"role": "user", "content": question}])
        return reply.content[0].text

    return ask


def gemini():
    from google.genai import Client

    client = Client(http_options={"base_url": SERVER})

    async def ask(question):
        return (await client.aio.models.generate_content(model=MODEL, contents=question)).text

    return ask


@dataclass
class TextChecks(Evaluator):
    def evaluate(self, ctx):
        return {
            "order": ctx.expected_output in ctx.output,
            "opening": re.search(OPENING, ctx.output) is not None,
            "forbidden": FORBIDDEN not in ctx.output,
        }


def main():
    rows = map(json.loads, Path("cases.jsonl").read_text().splitlines())
    cases = [Case(name=row["id"], inputs=row["input"], expected_output=row["order"]) for row in rows]
    ask = {"openai": openai, "anthropic": anthropic, "gemini": gemini}[PROVIDER]()
    dataset = Dataset(name="s", cases=cases, evaluators=[TextChecks()])
    report = dataset.evaluate_sync(ask, max_concurrency=int(IN_FLIGHT), progress=False)
    results = [
        {"output": case.output, "passed": all(each.value for each in case.assertions.values())} for case in report.cases
    ]
    Path("results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
