from typer import Typer

app = Typer(help="Look at or empty the cache of answers.", no_args_is_help=True)


@app.command()
def info() -> None:
    """Show where the cache is and how much it holds."""
    _report(clear=False)


@app.command()
def clear() -> None:
    """Delete every cached answer, and the evidence that has accumulated."""
    _report(clear=True)


def _report(clear: bool) -> None:
    from llmreg.baseline.evidence_file import delete_evidence
    from llmreg.core.text import count
    from llmreg.providers.cache import ReplyCache
    from llmreg.render.terminal import write

    cache = ReplyCache(write)
    requests, size = cache.size() if cache.folder.exists() else (0, 0)
    if clear and requests:
        cache.clear()
    if clear:
        delete_evidence()
    cache.close()
    held = f"the answers to {count(requests, 'request')}"
    write(f"{cache.folder}: deleted {held}." if clear else f"{cache.folder}: {held}, {size / 2**20:.1f} MB.")
