"""The copy of this package that a model carries, so that it loads where knntune is not installed.

MLflow puts a model's code at the head of `sys.path` for good. Each copy therefore has a name of its
own, and can stand in neither for the installed package nor for another model's code.
"""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from secrets import token_hex

INSTALLED = "knntune"
PACKAGE = __name__.partition(".")[0]  # That, or the name of a model's copy.

_HOME = Path(__file__).parents[1]


def bundle_code(folder: Path) -> Path:
    """Write a copy into the folder, and return the copy's own."""
    copy = folder / f"{INSTALLED}_{token_hex(6)}"
    for name, text in _sources(_HOME, PACKAGE, copy.name):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_text(text, encoding="utf-8")
    return copy


def is_installed_alike() -> bool:
    """Whether the installed package is this very code. Its kernels may be compiled already."""
    spec = find_spec(INSTALLED)
    if not spec or not spec.origin:
        return False
    installed = _sources(Path(spec.origin).parent, INSTALLED, PACKAGE)
    return dict(installed) == dict(_sources(_HOME, PACKAGE, PACKAGE))


def _sources(home: Path, package: str, renamed: str) -> Iterator[tuple[Path, str]]:
    """Each file of a package, as it would read under another name."""
    imports = re.compile(rf"^( *from ){package}\b", re.MULTILINE)
    for file in home.rglob("*"):
        if file.suffix in (".py", ".html", ".css") and file.is_file():
            text = file.read_text(encoding="utf-8")
            yield file.relative_to(home), imports.sub(rf"\g<1>{renamed}", text)
