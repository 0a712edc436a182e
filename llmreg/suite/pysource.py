"""Reading the Python files that a suite names, without running them."""

import ast
import sys
from pathlib import Path

from llmreg.core.errors import UsageError, unknown
from llmreg.core.files import read_source

_READS_NO_PROJECT = sys.stdlib_module_names - {"importlib", "sys"}
_PURE_CALLS = frozenset({"re.compile", "set", "frozenset", "dict", "list", "tuple"})


def code_behind(path: Path, name: str) -> str:
    """Comments, layout and unrelated functions are left out, so editing those changes no expectation."""
    try:
        statements = ast.parse(read_source(path)).body
    except SyntaxError as error:
        raise UsageError(f"not valid Python: {error.msg}", where=f"{path}:{error.lineno}") from None
    wanted = {name}
    kept = set[ast.stmt]()
    while new := [each for each in statements if each not in kept and _names_set(each) & wanted]:
        kept.update(new)
        wanted |= {node.id for each in new for node in ast.walk(each) if isinstance(node, ast.Name)}
    if not kept:
        raise unknown("function", name, sorted(set().union(*map(_names_set, statements))), str(path))
    return "\n".join(ast.unparse(each) for each in statements if each in kept)


def may_use_files_at_import(code: str) -> bool:
    """Whether code from `code_behind` can rest on what its file imports from the project, or reads while it loads."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            if getattr(node, "level", 0) or not _READS_NO_PROJECT.issuperset(name.partition(".")[0] for name in names):
                return True
    for statement in tree.body:
        is_function = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
        run_at_import = [*statement.decorator_list, statement.args] if is_function else [statement]  # type: ignore[attr-defined]
        for node in (node for part in run_at_import for node in ast.walk(part)):
            if isinstance(node, ast.Call) and ast.unparse(node.func) not in _PURE_CALLS:
                return True
    return False


def _names_set(statement: ast.stmt) -> set[str]:
    """Those that it defines, and those that it may change, as in `BANNED.append(word)` and `LIMITS[key] = 3`."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        subject: ast.AST | None = node if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) else None
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            subject = node.value.func if isinstance(node.value.func, ast.Attribute) else None
        while isinstance(subject, ast.Attribute | ast.Subscript):
            subject = subject.value
        if isinstance(subject, ast.Name):
            names.add(subject.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
    return names
