import ast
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


def is_knotted(node):
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.IfExp | ast.BoolOp)
    return isinstance(node, ast.IfExp) and sum(isinstance(inner, ast.IfExp) for inner in ast.walk(node)) > 1


def test_no_conditional_expression_is_nested_or_used_as_a_statement():
    trees = {path: ast.parse(path.read_bytes()) for path in (ROOT / "llmreg").rglob("*.py")}
    assert not [f"{path}:{node.lineno}" for path, tree in trees.items() for node in ast.walk(tree) if is_knotted(node)]
