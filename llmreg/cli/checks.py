def checks() -> None:
    """List every check, with an example."""
    from llmreg.checks import KINDS
    from llmreg.render import terminal
    from llmreg.render.blocks import Item, Line
    from llmreg.suite.schema import describe

    items = [Item(name, "", [Line(describe(kind)), Line(f"- {kind.example}", "dim")]) for name, kind in KINDS.items()]
    terminal.show([*items, Line("\nAny check may also have name, strict, extract and scope.")])
