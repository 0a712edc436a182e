"""The one place that keeps a repeated flag from being dropped."""

from collections import Counter

from click import Command, Context, Option


class StrictCommand(Command):
    """Refuses a second value for a flag that takes one. The parser would keep only the last."""

    def parse_args(self, ctx: Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            given = self.make_parser(ctx).parse_args(args=list(args))[2]
            for flag, times in Counter(given).items():
                if times > 1 and isinstance(flag, Option) and not flag.multiple and _can_disagree(flag):
                    names = " / ".join([*flag.opts, *flag.secondary_opts])
                    ctx.fail(f"{names} is given {times} times, and {ctx.command_path} takes only one.")
        return super().parse_args(ctx, args)


def _can_disagree(flag: Option) -> bool:
    """A plain switch says the same each time."""
    return not flag.is_flag or bool(flag.secondary_opts)
