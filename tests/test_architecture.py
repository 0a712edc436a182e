import re

from conftest import ROOT

LAYERS = [
    "core",
    "formats",
    "providers",
    "targets",
    "checks",
    "suite",
    "results",
    "compare",
    "baseline",
    "runner",
    "render",
    "workflows",
    "authoring",
    "api",
    "cli",
]


def test_each_package_imports_only_from_those_below_it():
    assert sorted(path.parent.name for path in ROOT.glob("llmreg/*/__init__.py")) == sorted(LAYERS)
    for number, layer in enumerate(LAYERS):
        for path in (ROOT / "llmreg" / layer).rglob("*.py"):
            assert set(re.findall(r"(?:from|import) llmreg\.(\w+)", path.read_text())) <= set(LAYERS[: number + 1]), (
                path
            )
