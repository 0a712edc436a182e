"""Finding, before any call, a case that cannot be sent to a suite's targets."""

from llmreg.core.case import Case
from llmreg.core.errors import UsageError
from llmreg.suite.inputs import require_sendable_chat
from llmreg.suite.project import Suite
from llmreg.targets.base import Target
from llmreg.targets.prompt import Prompt


def require_sendable(suite: Suite, case: Case) -> None:
    by_prompt: dict[Prompt, list[Target]] = {}
    for target in suite.targets:
        by_prompt.setdefault(suite.prompt_for(target), []).append(target)
    for prompt, targets in by_prompt.items():
        _require_sendable_with(prompt, targets, case)


def _require_sendable_with(prompt: Prompt, targets: list[Target], case: Case) -> None:
    has_message = case.is_conversation or case.attachments or case.fields.get("input", "") != ""
    said = "" if case.is_conversation else None
    if prompt.messages and any(target.is_application for target in targets):
        from llmreg.targets.application import refuse_hidden_variables

        refuse_hidden_variables(case, lambda each: prompt.render(each, said), "the prompt")
    elif prompt.messages:
        prompt.render(case, said)
    elif not has_message and any(target.needs_prompt for target in targets):
        fix = "Fill it in, map a column with 'columns: {input: NAME}', or give the suite a 'prompt'."
        raise UsageError(f"there is no 'input' to send; the case has: {', '.join(case.fields)}", fix)
    if prompt.sends_input_as_it_is and any(target.needs_prompt for target in targets):
        require_sendable_chat(case)
    for target in targets:
        target.validate(case)
