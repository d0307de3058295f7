"""Rules of the source's structure that the import contracts in pyproject.toml cannot state."""

import ast
import re
from pathlib import Path
from typing import get_args

import pytest

import kbench
from kbench.core.runs import Verdict

PACKAGE = Path(kbench.__file__).parent
VERDICTS = set(get_args(Verdict))
PURE = ("core", "compare", "bisection/search")
FILE_CALLS = r"\b(open|print|input)\(|\.((read|write)_(text|bytes)|exists|stat|r?glob|iterdir)\("
RESULTS = {"MetricResult", "ScenarioResult"}


def may_be_a_verdict(value):
    """Whether the expression's value can be a verdict's name, and not only tested against one."""
    if isinstance(value, ast.IfExp):
        return may_be_a_verdict(value.body) or may_be_a_verdict(value.orelse)
    if isinstance(value, ast.BoolOp):
        return any(map(may_be_a_verdict, value.values))
    return isinstance(value, ast.Constant) and value.value in VERDICTS


def decisions(source):
    """Yield the lines that make a result, or that pass, assign or return a verdict by its name."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name(id=name)) if name in RESULTS:
                if "verdict=self.verdict" not in ast.unparse(node):  # migrates a stored result
                    yield node.lineno
            case ast.keyword(arg="verdict") | ast.Assign() | ast.Return() if may_be_a_verdict(
                node.value
            ):
                yield node.lineno


@pytest.mark.parametrize(
    ("source", "decides"),
    [
        ('replace(result, verdict="inconclusive")', True),
        ('verdict = old or "unchanged"', True),
        ('return "regression" if slower else None', True),
        ("ScenarioResult(name=name, verdict=verdict)", True),
        ('failed = result.verdict == "regression"', False),
        ('Reading(status="broken")', False),
    ],
)
def test_a_decision_is_recognised(source, decides):
    assert bool(list(decisions(source))) == decides


def test_only_compare_decides_a_verdict():
    found = {
        f"{path.relative_to(PACKAGE)}:{line}"
        for path in PACKAGE.rglob("*.py")
        if path.parent.name != "compare"
        for line in decisions(path.read_text())
    }
    assert found == set()


@pytest.mark.parametrize("package", PURE)
def test_what_does_no_io_uses_no_builtin_or_path_for_it(package):
    """The contract forbids the modules that do I/O. These calls need no import but pathlib."""
    files = list((PACKAGE / package).glob("*.py"))
    assert files
    assert [path.name for path in files if re.search(FILE_CALLS, path.read_text())] == []
