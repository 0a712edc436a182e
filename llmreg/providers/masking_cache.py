"""The cache as monitoring uses it: a judge's reason may quote a real person's details."""

import msgspec

from llmreg.core import masking
from llmreg.providers.cache import ReplyCache
from llmreg.providers.endpoint import Reply


class MaskingCache(ReplyCache):
    def put(self, replies: list[tuple[str, int, Reply]]) -> None:
        super().put([(key, sample, _masked(reply)) for key, sample, reply in replies])


def _masked(reply: Reply) -> Reply:
    return msgspec.convert(masking.mask_within(msgspec.to_builtins(reply, builtin_types=(bytes,))), Reply)
