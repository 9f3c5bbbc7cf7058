"""Stored scores are reused across upgrades, so each change to the code behind them needs a decision."""

import ast
import hashlib
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

from dyckbench import revisions
from dyckbench.languages.answer_parser import READER_VERSION

READER_FILES = ("languages/answer_parser.py", "languages/markup.py", "languages/replies.py")
# For each revision: its number, and the patterns of the files that it covers.
REVISIONS = {
    "revisions.SCORING": (
        revisions.SCORING,
        (
            *("tasks/*.py", "model.py", "kinds.py", "fitting/lifecycle.py", "runner/worker/execution.py"),
            *("languages/dyck.py", "languages/jit.py", "languages/language.py", "languages/string_array.py"),
        ),
    ),
    "revisions.TRAINING": (revisions.TRAINING, ("training/**/*.py",)),
    "answer_parser.READER_VERSION": (READER_VERSION, READER_FILES),
}
# For each revision: its number, and the digest of its files when a change to them was last reviewed.
REVIEWED_DIGESTS = {
    "revisions.SCORING": (2, "bd3c84826448"),
    "revisions.TRAINING": (3, "677634130bcd"),
    "answer_parser.READER_VERSION": (3, "ab423307146f"),
}
# Scoring imports these, but they cannot change a count. The rows have frozen digests of their own.
SCORE_NEUTRAL_PATTERNS = (
    *("errors.py", "files.py", "intervals.py", "pickling.py", "options/*.py"),
    *("suite/*.py", "languages/rng.py"),
)


def normalise_code(source):
    """Return `source` without comments, docstrings and layout."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(getattr(node, "body", None), list):
            node.body = [statement for statement in node.body if not is_docstring(statement)]
    return ast.unparse(tree)


def is_docstring(node):
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def find_files(package_directory, patterns):
    matches = [sorted(package_directory.glob(pattern)) for pattern in patterns]
    assert all(matches), f"one of {patterns} matches no file"
    return [path for paths in matches for path in paths]


def test_normalised_code_changes_only_with_statements():
    source = "def f():\n    return '#' * 2\n"
    documented = "'''About\nit.'''\n\ndef f():\n    '''Two.'''\n    return '#' * 2  # why\n"
    assert normalise_code(source) == normalise_code(documented)
    assert normalise_code(source) != normalise_code(source.replace("2", "3"))


@pytest.mark.parametrize("name", REVISIONS)
def test_code_behind_revision_has_been_reviewed(repository_root, name):
    number, patterns = REVISIONS[name]
    code = "\n".join(
        normalise_code(path.read_text("utf-8")) for path in find_files(repository_root / "dyckbench", patterns)
    )
    actual = number, hashlib.sha256(code.encode()).hexdigest()[:12]
    assert actual == REVIEWED_DIGESTS[name], (
        f"If any score can differ from the last release's, raise {name}. Then record {actual} in REVIEWED_DIGESTS."
    )


def test_revisions_cover_every_module_that_tasks_and_training_import(repository_root):
    package_directory = repository_root / "dyckbench"
    patterns = [pattern for _, revision_patterns in REVISIONS.values() for pattern in revision_patterns]
    covered_files = {*find_files(package_directory, [*patterns, *SCORE_NEUTRAL_PATTERNS])}
    graph = grimp.build_graph("dyckbench", cache_dir=None, exclude_type_checking_imports=True)
    modules = set().union(
        *(
            graph.find_upstream_modules(package, as_package=True)
            for package in ("dyckbench.tasks", "dyckbench.training")
        )
    )
    imported_files = {Path(find_spec(module).origin) for module in modules}
    assert package_directory / "languages/string_array.py" in imported_files
    assert imported_files - covered_files == set()
