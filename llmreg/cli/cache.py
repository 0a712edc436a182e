import click


@click.group()
def cache() -> None:
    """Look at or empty the cache of answers."""


@cache.command()
def info() -> None:
    """Show where the cache is and how much it holds."""
    _report(clear=False)


@cache.command()
def clear() -> None:
    """Delete every cached answer, and the evidence that has accumulated."""
    _report(clear=True)


def _report(clear: bool) -> None:
    from llmreg.baseline.evidence_file import delete_evidence
    from llmreg.core.text import count
    from llmreg.providers.cache import ReplyCache
    from llmreg.render.terminal import write

    stored = ReplyCache(write)
    requests, size = stored.size() if stored.folder.exists() else (0, 0)
    if clear and requests:
        stored.clear()
    if clear:
        delete_evidence()
    stored.close()
    held = f"the answers to {count(requests, 'request')}"
    write(f"{stored.folder}: deleted {held}." if clear else f"{stored.folder}: {held}, {size / 2**20:.1f} MB.")
