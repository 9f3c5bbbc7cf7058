"""Rules for which stack frames and paths belong to a model, as opposed to the system, a library or dyckbench."""

import os
import sys
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Literal

from dyckbench.registry.importer import SourceLoader
from dyckbench.registry.project import find_project_root
from dyckbench.registry.source_digest import is_installed, is_stdlib
from dyckbench.results.inputs import MODEL_DIRECTORY_PLACEHOLDER
from dyckbench.runner.messages import WorkUnit
from dyckbench.suite.cache import get_cache_root

Reader = Literal["model", "library"]
"""The source of a read: the model's own code, or a library that the model has called."""

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_UNIT_PROCESS_MODULE = "dyckbench.runner.worker.unit_process"
_SYSTEM_DIRECTORIES = ("/etc", "/usr", "/bin", "/lib", "/run", sys.prefix, sys.base_prefix)


class TrackingScope:
    """The code and the directories of one unit.

    Attributes:
        working_directory: The working directory when the unit started.
        model_directory: The directory of the model's file, if it has one.
        project_directories: The working directory and the root of the model's project, each with its location.
        excluded_paths: The files and directories that are not inputs.
    """

    def __init__(self, unit: WorkUnit, scratch_directory: Path) -> None:
        self.working_directory, self.model_directory = Path.cwd(), unit.source.directory
        self._source_paths = {str(file.path) for file in unit.source.files.values()}
        self.project_directories = {os.curdir: self.working_directory}
        script = unit.source.files.get("__main__")
        if directory := self.model_directory or (script and script.path.parent):
            root = find_project_root(directory) or directory
            location = f"{MODEL_DIRECTORY_PLACEHOLDER}/{os.path.relpath(root, directory)}"
            self.project_directories[location if self.model_directory else str(root)] = root
        # The Hugging Face cache is large and content-addressed; a model declares its commit in `versions`.
        hf_root = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
        hf_caches = Path(hf_root).expanduser(), Path(os.environ.get("HF_HUB_CACHE") or hf_root).expanduser()
        run_directory = unit.checkpoint_directory.parents[2]
        self.excluded_paths = {scratch_directory, run_directory, unit.shared_directory, get_cache_root()}
        self.excluded_paths |= {*hf_caches, *map(Path, ("/proc", "/sys", "/dev", *self._source_paths))}

    def is_model_frame(self, frame: FrameType) -> bool:
        """Return whether `frame` executes the model's source or other local code."""
        return frame.f_code.co_filename in self._source_paths or _classify_file(frame.f_code.co_filename) == "local"

    def get_reader(self, frame: FrameType | None, *, is_import: bool = False) -> Reader | None:
        """Walk up the stack from `frame` to find on whose behalf it runs. With `is_import`, importlib is no library.

        Returns:
            `model` if only standard library frames separate `frame` from the model's code; `library` if others do; or
            None if the call is dyckbench's own or part of a library's initialisation.
        """
        reader: Reader = "model"
        while frame is not None:
            if self.is_model_frame(frame):
                return reader
            if frame.f_code is SourceLoader.get_code.__code__:  # a local module is an input, whoever imports it
                return "model"
            category = _classify_file(frame.f_code.co_filename)
            if frame.f_code.co_name == "<module>" or frame.f_globals.get("__name__") == _UNIT_PROCESS_MODULE:
                return None
            if category == "library" or (category == "importer" and not is_import):
                reader = "library"
            frame = frame.f_back
        return "library"  # a thread that a library has started

    def is_trackable(self, path: Path, reader: Reader) -> bool:
        """Return whether `path` can be an input. A library's reads of system and configuration files are ignored."""
        if "__pycache__" in path.parts or not self.excluded_paths.isdisjoint((path, *path.parents)):
            return False
        if reader == "model":
            return True
        if is_installed(path) or path.is_relative_to(_PACKAGE_DIRECTORY):
            return False
        if any(
            root not in (root.parent, Path.home()) and root in path.parents
            for root in self.project_directories.values()
        ):
            return True
        top_level = Path.home() in path.parents and path.relative_to(Path.home()).parts[0]
        is_dotfile = str(top_level).startswith(".") and top_level not in (".cache", ".local")  # may hold credentials
        return not is_dotfile and not any(map(path.is_relative_to, _SYSTEM_DIRECTORIES))

    def get_name(self, path: Path) -> str:
        """Return the name of the absolute `path` in a manifest, which is unchanged if the project is moved."""
        return str(path.relative_to(self.working_directory) if path.is_relative_to(self.working_directory) else path)

    def get_locations(self, raw_path: str, path: Path) -> tuple[str, ...]:
        """Return the paths at which a later command should look for `path`, which the model passed as `raw_path`."""
        if not Path(raw_path).is_absolute() and Path.cwd() == self.working_directory:
            return (os.path.normpath(raw_path),)
        locations = {str(path), self.get_name(path)}
        if self.model_directory and path.is_relative_to(self.model_directory):
            locations.add(str(MODEL_DIRECTORY_PLACEHOLDER / path.relative_to(self.model_directory)))
        return tuple(sorted(locations))


@cache
def _classify_file(filename: str) -> Literal["importer", "stdlib", "library", "local"]:
    """Classify a code object's file. dyckbench counts as a library, except for `registry/importer.py`."""
    path = Path(filename)
    if filename.startswith("<frozen") or is_stdlib(path):
        return "importer" if "importlib" in filename else "stdlib"
    if path.is_relative_to(_PACKAGE_DIRECTORY):
        return "importer" if path.name == "importer.py" else "library"
    return "library" if is_installed(path) else "local"
