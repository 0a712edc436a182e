"""The files that `llmreg init` writes."""

import json
import os
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path

from llmreg.authoring.addresses import is_local
from llmreg.authoring.sheet_suite import SheetSuite
from llmreg.core.errors import UsageError
from llmreg.core.secrets import public_url
from llmreg.providers.hosts import KEY_VARIABLES
from llmreg.suite.schema import suite_schema

# For each provider, a cheap model to test and a stronger one to judge.
_MODELS = {
    "openai": ("gpt-6-luna", "gpt-5.4-mini"),
    "anthropic": ("claude-haiku-4-5", "claude-sonnet-5"),
    "gemini": ("gemini-3.5-flash-lite", "gemini-3.5-flash"),
    "mistral": ("ministral-8b-latest", "mistral-small-latest"),
    "groq": ("openai/gpt-oss-20b", "openai/gpt-oss-120b"),
}
_SHOP_PROMPT = "You answer customers of a shoe shop, briefly.\nReturns are accepted for 30 days. Shipping is free.\n"
_OWN_PROMPT = "You are a helpful assistant.\n"
_NO_JUDGES = "# judges: [anthropic/claude-sonnet-5]  # for checks by meaning"
_BE_BRIEF = "Reply with the answer alone.\n"
IGNORED = (".env", ".llmreg/", "reports/")


def _template(name: str) -> str:
    return (resources.files("llmreg") / "templates" / name).read_text(encoding="utf-8")


class Starter:
    def __init__(self, sheet: SheetSuite | None, model: str | None, api_base: str | None) -> None:
        if api_base and not model:
            raise UsageError("--api-base needs --model", "For an OpenAI-compatible server, write --model openai/NAME.")
        keyed = [name for name in _MODELS if any(map(os.environ.get, KEY_VARIABLES[name]))]
        first = keyed[0] if keyed else "openai"
        self.model, self._api_base = model or f"{first}/{_MODELS[first][0]}", api_base
        provider = self.model.partition("/")[0]
        judges = (f"{name}/{_MODELS[name][1]}" for name in sorted(keyed, key=lambda name: name == provider))
        self.judge = next((judge for judge in judges if judge != self.model), None)
        providers = [*([] if api_base else [provider]), *([self.judge.partition("/")[0]] if self.judge else [])]
        self.keys = list(dict.fromkeys(KEY_VARIABLES[name][0] for name in providers if name in KEY_VARIABLES))
        self.lacks_key = not api_base and provider in _MODELS and provider not in keyed
        self.is_local = is_local(api_base or "")
        self.sheet = sheet
        self.has_smoke_cases = not sheet or sheet.has_smoke_cases

    def files(self, folder: Path) -> dict[Path, str]:
        own = {folder / "test_suite.yaml": self._suite(folder), folder / "prompts/system.md": self._system_prompt()}
        return own | self.supporting_files(folder)

    def supporting_files(self, folder: Path) -> dict[Path, str]:
        return {
            folder / "llmreg.schema.json": json.dumps(suite_schema(), indent=1) + "\n",
            Path(".github/workflows/llmreg.yml"): self._workflow(),
            Path(".github/actions/llmreg/action.yml"): _template("action.yml"),
        }

    def workflow_needs(self) -> Iterator[str]:
        """What has to be set up by hand before the workflow can pass."""
        yield from (f"the secret {name}" for name in self.keys)
        if not _own_source():
            yield "the variable LLMREG_PACKAGE (llmreg's git URL)"
        yield "a step that installs your application's packages"

    def _system_prompt(self) -> str:
        if not self.sheet:
            return _SHOP_PROMPT
        return _OWN_PROMPT + _BE_BRIEF if self.sheet.wants_short_answers else _OWN_PROMPT

    def _suite(self, folder: Path) -> str:
        model = f"    model: {json.dumps(self.model)}  # any litellm name"
        if self._api_base:
            model += (
                f"\n    api_base: {json.dumps(self._api_base)}\n    # api_key_env: MY_KEY  # if the server wants one"
            )
        if self.is_local:
            model += "\n    price: {input: 0, output: 0}"
            model += (
                "\n    concurrency: 1  # raise it if the server answers in parallel; else latency includes the queue"
            )
        judges = f"judges: [{self.judge}]" if self.judge else _NO_JUDGES
        checks, cases = ['not_contains: "As an AI"', "no_pii: true"], _template("cases.yaml").rstrip("\n")
        if sheet := self.sheet:
            checks = sheet.checks(has_judge=bool(self.judge))
            cases = f"    cases: {json.dumps(Path(os.path.relpath(sheet.path, folder)).as_posix(), ensure_ascii=False)}"
            for key, value in (("columns", sheet.mapping()), ("prompt", sheet.prompt())):
                cases += f"\n    {key}: {json.dumps(value, ensure_ascii=False)}" if value else ""
        listed = "\n".join(f"      {check}" if check.startswith("#") else f"      - {check}" for check in checks)
        return _template("suite.yaml") % {"model": model, "judges": judges, "checks": listed, "cases": cases}

    def _workflow(self) -> str:
        secrets = "".join(f"\n          {name}: ${{{{ secrets.{name} }}}}" for name in self.keys)
        smoke = "${{ (github.event.pull_request || github.event.merge_group) && 'smoke' || '' }}"
        values = {
            "package": _own_source()
            or "${{ vars.LLMREG_PACKAGE }}  # set this variable to llmreg's git URL, as git+https://...",
            "tag": smoke if self.has_smoke_cases else f'""  # once some cases are tagged smoke: {smoke}',
            "keys": f"        env:{secrets}" if secrets else "",
        }
        return (_template("workflow.yml") % values).rstrip("\n") + "\n"


def _own_source() -> str | None:
    """The git URL that this copy was installed from, if a runner could install from it too."""
    try:
        origin = json.loads(metadata.distribution("llmreg").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    if "vcs_info" in origin and origin["url"].startswith("https://"):
        return f"git+{public_url(origin['url'])}@{origin['vcs_info']['commit_id']}"
    return None
