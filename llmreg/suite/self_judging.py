"""Models favour their own answers, and those of their family."""

import itertools
import re

from llmreg.core.errors import UsageError
from llmreg.providers.model import Model
from llmreg.suite.project import Suite
from llmreg.targets.model import ModelTarget

_FAMILIES = r"gpt|^o\d|claude|gemini|gemma|llama|mi[sx]tral|qwen|deepseek|grok|command|phi|smollm"


def self_judging_notes(suite: Suite, is_allowed: bool, where: str) -> list[str]:
    """Raises `UsageError` for a judge that is the very model under test, unless that `is_allowed`."""
    judges = [judge for judge in suite.resources.judges if judge in suite.graders]
    targets = [target for target in suite.targets if isinstance(target, ModelTarget)]
    notes = []
    for target, judge in itertools.product(targets, judges):
        tested, judging = _model_id(target.model), _model_id(judge)
        if tested == judging and not is_allowed:
            cause = (
                f"{judge.name} would judge its own answers as the target '{target.name}', and models favour their own"
            )
            raise UsageError(cause, "Use another judge, or set 'allow_self_judging: true'.", where)
        if tested == judging or (_family(tested) and _family(tested) == _family(judging)):
            notes.append(f"The judge {judge.name} is of the same family as {target.model.name}, and may favour it.")
    return notes


def _model_id(model: Model) -> str:
    """The same for one model behind different providers, or with its release date."""
    name = model.resolved_name.lower().rpartition("/")[2]
    return re.sub(r"^(\w+\.)*anthropic\.|[-@](\d{4}-\d\d-\d\d|\d{8}|latest)(-v\d.*)?$", "", name)


def _family(model_id: str) -> str | None:
    match = re.search(_FAMILIES, model_id)
    return match and re.sub(r"^o\d", "gpt", match[0])
