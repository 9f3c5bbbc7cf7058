"""Location of the project that contains a model's file."""

from pathlib import Path

_PROJECT_MARKERS = (".git", "pyproject.toml", "setup.py")


def list_possible_roots(directory: Path) -> list[Path]:
    """Return `directory` and its ancestors, nearest first, that could be the root of a project.

    The home directory and its ancestors cannot, so that they are not scanned and an entry reveals none of their layout.
    """
    return [path for path in (directory, *directory.parents) if not Path.home().is_relative_to(path)]


def find_project_root(directory: Path) -> Path | None:
    """Return the nearest repository or Python project that contains `directory`, or None."""
    roots = list_possible_roots(directory)
    return next((path for path in roots if any((path / marker).exists() for marker in _PROJECT_MARKERS)), None)
