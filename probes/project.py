"""Which copy of the user's project a saved finding tests, once the project is copied or moved."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from engramgate.errors import InputError
from engramgate.probes.target_loader import BUILT_IN, split_spec


def portable(specs: Sequence[str], configured_in: Path) -> tuple[list[str], Path | None]:
    """The specs with their files named from one folder of the project, and that folder.

    A file outside the project keeps its full path. If no spec needs a folder, there is none.
    """
    here = Path.cwd()
    marked = (f for f in (here, *here.parents) if _has(f, ("pyproject.toml", ".git")))
    bounds = (next(marked, here), configured_in)
    sources = [split_spec(spec) for spec in specs]
    files = [Path(os.path.abspath(os.path.expanduser(s))) if f else None for s, f in sources]
    inside = [file for file in files if file and any(map(file.is_relative_to, bounds))]
    has_module = any(not file and not _is_ours(s) for s, file in zip(specs, files, strict=True))
    anchors = [file.parent for file in inside] + [configured_in] * has_module
    root = Path(os.path.commonpath([here, *anchors]))
    named = [
        f"{file.relative_to(root) if file in inside else file}{spec[len(source) :]}"
        if file
        else spec
        for spec, (source, _), file in zip(specs, sources, files, strict=True)
    ]
    return named, root if anchors else None


def enter(spec: str, original: Path, script: Path | None) -> Path | None:
    """Makes the copy of the project that holds `spec` the current folder, and gives it.

    It looks in the current folder, then in those that hold the `script`, then above the current
    one. `original`, where the gate ran, comes last. None is for a source that no project holds.
    """
    source, is_file = split_spec(spec)
    if _is_ours(spec) or Path(source).is_absolute():
        return None
    roots = [Path(), *(path.relative_to(original) for path in _own(sys.path, original))]
    stems = [root / source.replace(".", "/") for root in roots]
    names = [source] if is_file else [n for s in stems for n in (f"{s}.py", s / "__init__.py")]
    here = Path.cwd()
    around = script.resolve().parents if script else ()
    places = [here, *around, *(() if original in around else here.parents)]
    places = [f for f in places if f == here or not original.is_relative_to(f)] + [original]
    holders = [folder for folder in places if _has(folder, names)]
    chosen = min(holders, key=lambda folder: folder == original, default=None)
    if chosen:
        os.chdir(chosen)
        # An editable install still points at the original.
        sys.path[:0] = [str(chosen / root) for root in roots if (chosen / root).is_dir()]
    return chosen


def refuse_original(modules: Iterable[str], original: Path, copy: Path) -> None:
    """Raises `InputError` if one of these modules came from the original and not from its copy."""
    files = (
        getattr(sys.modules.get(name), "__file__", None) for name in modules if not _is_ours(name)
    )
    for file in _own([each for each in files if isinstance(each, str)], original):
        if not file.is_relative_to(copy) and (copy / file.relative_to(original)).exists():
            raise InputError(_mixed(file, copy))


def refuse_twin(file: Path, test: Path) -> None:
    """Raises `InputError` if `file` and `test` are in two copies of a project."""
    file, test = file.resolve(), test.resolve()
    for copy in (folder for folder in test.parents if not file.is_relative_to(folder)):
        for original in (folder for folder in file.parents if _own([str(file)], folder)):
            if _has(original, [test.relative_to(copy)]) and _has(
                copy, [file.relative_to(original)]
            ):
                raise InputError(_mixed(file, copy))


def _mixed(file: Path, copy: Path) -> str:
    return (
        f"this finding is for the project in {copy}, but Python loaded {file} from another copy."
        " Run it in that project's folder, with that project installed"
    )


def _own(paths: Iterable[str], project: Path) -> list[Path]:
    """Those that are the project's own code, as against what is installed in its folder."""
    found = (Path(path).resolve() for path in paths if path)
    installed = {"site-packages", "dist-packages"}
    return [
        path for path in found if path.is_relative_to(project) and not installed & {*path.parts}
    ]


def _has(folder: Path, names: Iterable[str | Path]) -> bool:
    return any(os.path.exists(folder / name) for name in names)


def _is_ours(spec: str) -> bool:
    return spec in BUILT_IN or spec.startswith("engramgate.")
