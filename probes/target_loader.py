"""Turns `FILE.py:NAME`, `module:NAME` or `FILE.toml` into what makes a fresh store."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from engramgate.errors import InputError

__all__ = ["load_target"]

FEDERATION = "federation"
BUILT_IN = {FEDERATION: "engramgate.probes.federation:Federation"}


def load_target(
    spec: str, folder: Path | None = None, *, fixtures: bool = False
) -> Callable[..., Any]:
    """Imports the target as `python` would find it, or raises `InputError` with the cause.

    The current folder, and a file's own folder, stay on `sys.path`, because a target may
    import its neighbours inside its methods. So does `folder`, the root of a project.
    With `fixtures`, as in pytest, the factory may have parameters.
    """
    return _factory(*load_definition(spec, folder), fixtures)


def load_definition(spec: str, folder: Path | None = None) -> tuple[ModuleType, str, str]:
    """Imports the module of a spec. Gives it, and the spec's two parts."""
    if _is_service(spec):
        return _service_module(_existing(spec, ".toml")), spec, "service"
    source, _, name = BUILT_IN.get(spec, spec).rpartition(":")
    if not source or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(
            f"target {spec!r} must be FILE.py:NAME or module:NAME, FILE.toml, or {FEDERATION}"
        )
    file = target_file(spec)
    _search_first(Path.cwd())
    if folder:
        _search_first(folder)
    try:
        module = _import_file(file) if file else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"target {source} cannot be imported: {_cause(error, file)}") from error
    return module, source, name


def target_file(spec: str) -> Path | None:
    """The file that `spec` names, or None if it names a module."""
    source, is_file = split_spec(spec)
    return _existing(source, ".toml" if _is_service(spec) else ".py") if is_file else None


def split_spec(spec: str) -> tuple[str, bool]:
    """The file or module that `spec` names, and whether it is a file."""
    if _is_service(spec):
        return spec, True
    source = spec.rpartition(":")[0]
    is_module = not source.endswith(".py") and all(p.isidentifier() for p in source.split("."))
    return source, bool(source) and not is_module


def _is_service(spec: str) -> bool:
    return spec.lower().endswith(".toml")


def _service_module(file: Path) -> ModuleType:
    from engramgate.probes.service.target import Service  # which a Python target does not need

    module = ModuleType(file.stem)
    vars(module)["service"] = Service(file)
    return module


def _existing(source: str, suffix: str) -> Path:
    file = Path(source).expanduser()
    try:
        if file.suffix.lower() == suffix and file.is_file():
            return file.resolve()
    except OSError as error:
        raise InputError(f"target {source}: {error.strerror}") from None
    raise InputError(f"target {source}: there is no such {suffix} file")


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def _import_file(file: Path) -> ModuleType:
    name = _name_in_package(file)
    _search_first(file.parents[name.count(".")])
    if _finds(name, file):
        return importlib.import_module(name)
    # Its own name belongs to another module (json.py, or a second store.py): leave that alone.
    _search_first(file.parent)
    name = f"_engramgate_target_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    if name in sys.modules:
        return sys.modules[name]
    found = importlib.util.spec_from_file_location(name, file)
    assert found and found.loader, "a .py file always has a loader"
    # Dataclasses look their module up while it is still being run.
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    try:
        found.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _name_in_package(file: Path) -> str:
    """The dotted name under which a file's relative imports work."""
    parts = [file.stem.replace(".", "_")]
    for folder in file.parents:
        if not (folder.name.isidentifier() and (folder / "__init__.py").is_file()):
            break
        parts.insert(0, folder.name)
    return ".".join(parts)


def _finds(name: str, file: Path) -> bool:
    top, *rest = name.split(".")
    expected = file.parents[len(rest) - 1] / "__init__.py" if rest else file
    try:
        found = importlib.util.find_spec(top)
    except ValueError:  # __main__ has no spec
        return False
    return bool(found and found.origin and Path(found.origin).resolve() == expected)


def _cause(error: BaseException, file: Path | None) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    cause = " ".join(f"{type(error).__name__}: {message}".split()).removesuffix(":")[:300]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{Path(error.filename).name}, line {error.lineno}: {cause}"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename not in (__file__, importlib.__file__) and frame.filename[0] != "<"
    ]
    own = file or (frames and Path(frames[0].filename))
    for frame in reversed([f for f in frames if Path(f.filename) == own] or frames):
        return f"{Path(frame.filename).name}, line {frame.lineno}: {cause}"
    return cause


def _factory(module: ModuleType, source: str, name: str, fixtures: bool) -> Callable[..., Any]:
    try:
        found: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        stores = [key for key, value in vars(module).items() if _is_store_class(value)]
        hint = f"; did you mean {' or '.join(stores[:3])}?" if stores else ""
        raise InputError(f"target {source} has no {name}{hint}") from None
    if not callable(found):
        raise InputError(
            f"target {name} is an instance of {type(found).__name__}; "
            "name a class or a function that makes a fresh store"
        )
    try:
        inspect.signature(found).bind()
    except TypeError as error:
        if not fixtures:
            raise InputError(
                f"target {name} must be callable with no arguments: {error}."
                " If they are fixtures, run the gate in pytest"
            ) from None
    except ValueError:
        pass  # Some compiled classes have no signature; calling it will tell.
    factory: Callable[..., Any] = found
    return factory


def _is_store_class(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "write") and hasattr(value, "search")
