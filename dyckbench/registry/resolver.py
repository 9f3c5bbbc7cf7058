"""Resolution of a user's model specification to a class, a way to load it in a worker, and its source manifest."""

import hashlib
import os
import re
import sys
import uuid
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from dyckbench.errors import UsageError, format_exception, require_known
from dyckbench.model import Model
from dyckbench.pickling import compute_content_digest, pickle_for_worker, pickle_modified_attributes
from dyckbench.registry.importer import FILE_MODULE_PREFIX, get_import_root, import_target
from dyckbench.registry.model_source import ImportPath, ModelSource, PluginReference
from dyckbench.registry.plugins import Plugin, find_plugin_class, load_hook_results, require_valid_model
from dyckbench.registry.project import find_project_root, list_possible_roots
from dyckbench.registry.source_digest import SourceManifest, is_installed, trace_code

ModelSpec = str | Path | Model | type[Model]
"""A registered name, `path/to/file.py`, `path/to/file.py:name`, `package.module:name`, a class or an instance."""


@dataclass(frozen=True)
class ResolvedModel:
    """A validated model class, with everything needed to identify it and to send it to a worker.

    Attributes:
        model: The class, as loaded in this process.
        source: How a worker loads the class.
        code: The code that its scores depend on.
        reference: The value of `--model` that selects it, or None if the command line cannot.
        portable_reference: The value of `--model` that selects it from its project's root, on any machine.
        plugin: The plugin that provides it, if any.
        attributes: If an instance was given, pickles of the non-option attributes that were set on it.
        attribute_digests: The content digests of `attributes`, which are part of the run's identity.
        base: If `resolve_references` has added code to this model, the model without that code.
    """

    model: type[Model]
    source: ModelSource
    code: SourceManifest
    reference: str | None = None
    portable_reference: str | None = None
    plugin: Plugin | None = None
    attributes: dict[str, bytes] = field(default_factory=dict, repr=False)
    attribute_digests: dict[str, str] = field(default_factory=dict)
    base: ResolvedModel | None = field(default=None, repr=False)


def resolve_model(model: ModelSpec) -> ResolvedModel:
    """Find, validate and trace the model that `model` specifies.

    Args:
        model: A registered name, `path/to/file.py`, `path/to/file.py:name`, `package.module:name`, a class or an
            instance. The `name` after the colon is a model name or a class name.

    Raises:
        UsageError: The model is unknown, ambiguous or invalid, fails to import, or cannot be sent to a worker.
    """
    if isinstance(model, Model):
        pickles, digests = pickle_modified_attributes(model)
        return replace(_resolve_class(type(model)), attributes=pickles, attribute_digests=digests)
    if not isinstance(model, str | Path):
        return _resolve_class(model)
    if reference := parse_reference(str(model)):
        return _resolve_reference(*reference)
    return _resolve_plugin_model(*find_plugin_class("model", "dyckbench_models", str(model)))


def parse_reference(text: str) -> tuple[Path | str, str | None] | None:
    """Split `file.py`, `file.py:name` or `package.module:name` into an `import_target` argument and the name.

    Returns:
        The absolute path or the module name, and the name after the colon if there is one. None for any other `text`.
    """
    if match := re.fullmatch(r"(.+\.py)(?::(.+))?", text):
        return Path(os.path.normpath(Path(match[1]).expanduser().absolute())), match[2]
    match = re.fullmatch(r"(\w+(?:\.\w+)*):([\w.-]+)", text)
    return (match[1], match[2]) if match else None


def _resolve_plugin_model(plugin: Plugin, model: type[Model]) -> ResolvedModel:
    # Importing only the class's module keeps the plugin's other models out of this model's dependencies.
    origin = _find_import_path(model) or PluginReference(plugin, model.name)
    code = trace_code(model)
    return ResolvedModel(model, ModelSource(origin, code.files), code, model.name, model.name, plugin)


def _resolve_reference(target: Path | str, name: str | None) -> ResolvedModel:
    if isinstance(target, Path) and not target.is_file():
        raise UsageError(f"no file {target}; pass the path of a Python file that defines a model")
    try:
        module, root, local_modules = import_target(target)
        model = getattr(module, name, None) if name else None
    except (Exception, SystemExit) as error:
        raise UsageError(f"importing {target} failed:\n{format_exception(error)}") from None
    if not (name and _is_model_class(model)):
        name = _select_class_name(module, target, name)
    require_valid_model(model := getattr(module, name))
    code = trace_code(model, {module.__name__, *local_modules})
    source = ModelSource(ImportPath(module.__name__, name), code.files, root)
    # A model name selects only a class that the module defines.
    selector = model.name if model.__module__ == module.__name__ and "name" in vars(model) else name
    if isinstance(target, str):
        return ResolvedModel(model, source, code, f"{target}:{name}", _format_portable_reference(module, root, name))
    return ResolvedModel(model, source, code, f"{target}:{selector}", _format_portable_path(target, root, selector))


def _select_class_name(module: ModuleType, target: Path | str, name: str | None) -> str:
    """Return the attribute of `module` that is the model called `name`, or that is its only model if `name` is None."""
    classes = {
        attribute: value
        for attribute, value in vars(module).items()
        if _is_model_class(value) and value.__module__ == module.__name__
    }
    if not classes:
        missing = f"no model {name!r}" if name else "no model"
        raise UsageError(f"{target} defines {missing}; subclass dyckbench.Model or dyckbench.training.TorchModel")
    class_names = {str(model.name): class_name for class_name, model in classes.items() if "name" in vars(model)}
    short_name = Path(target).name
    if name is not None:
        return class_names[require_known(f"model in {short_name} called", name, class_names)]
    if len(class_names) > 1:
        raise UsageError(f"{target} defines several models; select one, as in {short_name}:{' or :'.join(class_names)}")
    return next(iter(class_names.values() or classes))


def _is_model_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Model)


def _format_portable_reference(module: ModuleType, root: Path | None, name: str) -> str:
    """Return `module:name` if the module can be imported from its project's root, and otherwise `path:name`."""
    if root is None or root == _find_reference_root(root):
        return f"{module.__name__}:{name}"
    return _format_portable_path(Path(str(module.__file__)).absolute(), root, name)


def _format_portable_path(path: Path, root: Path | None, name: str) -> str:
    return f"{path.relative_to(_find_reference_root(root or path.parent)).as_posix()}:{name}"


def _find_reference_root(directory: Path) -> Path:
    """Return the project that contains `directory`, else the working directory if that does, else `directory`."""
    return find_project_root(directory) or (Path.cwd() if Path.cwd() in list_possible_roots(directory) else directory)


def _resolve_class(model: type[Model]) -> ResolvedModel:
    """Resolve a class as a plugin's model if it is one, otherwise by its import path, otherwise as a pickle."""
    require_valid_model(model)
    for result in load_hook_results("dyckbench_models", package=model.__module__.partition(".")[0]):
        if result.classes.get(model.name) is model:
            return _resolve_plugin_model(result.plugin, model)

    code = trace_code(model)
    file = code.files.get(model.__module__)
    if file and model.__module__ != "__main__" and (import_path := _find_import_path(model)):
        if model.__module__.startswith(FILE_MODULE_PREFIX):
            return _resolve_reference(file.path, model.__qualname__)
        root, name = get_import_root(model.__module__, file.path), model.__qualname__
        resolved = ResolvedModel(model, ModelSource(import_path, code.files, root), code)
        if "." in name:
            return resolved
        is_library = is_installed(file.path)
        portable = _format_portable_reference(sys.modules[model.__module__], None if is_library else root, name)
        return replace(
            resolved, reference=portable if is_library else f"{file.path}:{name}", portable_reference=portable
        )

    # The digest covers the pickle, which holds the values of the globals that the class uses. A class without a source
    # file gets a random digest, so its run is never resumed.
    payload = pickle_for_worker(model, model.name, "define it in a module")
    class_digest = (file and compute_content_digest(model)) or uuid.uuid4()
    digest = hashlib.sha256(f"{code.digest} {class_digest}".encode()).hexdigest()
    return ResolvedModel(model, ModelSource(payload, code.files), code._replace(digest=digest))


def _find_import_path(model: type[Model]) -> ImportPath | None:
    """Return the import path of `model`, or None if it has none, as for a class defined in a function."""
    try:
        is_importable = attrgetter(model.__qualname__)(sys.modules[model.__module__]) is model
    except AttributeError, KeyError:
        return None
    return ImportPath(model.__module__, model.__qualname__) if is_importable else None
