"""Whose each file is, and the code that has run so far."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from types import CodeType

from .copies import find_copies

# As `Owner` in `native/journal.h`. The names that quiet code spells lead to no state.
RUNNER, QUIET, LIBRARY, PACKAGE, PROJECT = range(5)
IS_FUNCTION = 1
# A runner calls these when it pleases, even after the last test.
HOOKS = "pytest_"
# It goes through every module, and only looks for the classes and functions of time.
SEARCHER = "freezegun.api"

# The runner's modules. What they keep is about the run, and no test's business.
_RUNNERS = "_pytest _rtrace coverage execnet iniconfig pluggy pytest pytest_cov xdist".split()  # noqa: SIM905
_UNITTEST = "async_case case _log loader main result runner signals suite util".split()  # noqa: SIM905
# What these keep depends on its key alone, or says which threads and files exist.
_QUIET = """
    abc _py_abc _weakrefset atexit encodings/ fnmatch importlib/_bootstrap
    importlib/_bootstrap_external importlib._bootstrap importlib._bootstrap_external re re/
    sre_compile sre_parse tempfile threading typing zipimport _strptime
""".split()  # noqa: SIM905
UNWATCHED = (*_RUNNERS, *(f"unittest.{name}" for name in _UNITTEST), "typing", "_frozen_importlib")
UNWATCHED += ("_frozen_importlib_external", "importlib.machinery", "importlib._bootstrap")

LIBRARY_FOLDER = os.path.dirname(os.__file__) + "/"
_OWN = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + "/"
_QUIET_FILES = tuple(LIBRARY_FOLDER + it + ("" if it[-1] == "/" else ".py") for it in _QUIET)
_QUIET_FILES += tuple(f"<frozen {name}>" for name in _QUIET)
_UNITTEST_FILES = {f"{LIBRARY_FOLDER}unittest/{name}.py" for name in _UNITTEST}
_INSTALLED = (sys.prefix + "/lib", sys.base_prefix + "/lib")

# The folder of each package that tox has installed from the project.
copies: dict[str, str] = {}
module_owners: dict[str, int] = {}
# By the extension's numbers. A cache from `functools` has a number, and no code.
codes: dict[int, CodeType] = {}
owners: dict[int, int] = {}
# The name of the module whose globals each has.
homes: dict[int, str] = {}
# The functions that have each name.
named: dict[str, list[int]] = {}


class Files:
    def __init__(self, root: str) -> None:
        self.root = root.rstrip("/") + "/"
        self._owners: dict[str, int] = {}
        copies.update(find_copies(self.root))

    def is_source(self, path: object) -> bool:
        if not isinstance(path, str) or not path.endswith(".py"):
            return False
        if "/site-packages/" in path:
            return path.startswith(self.root) and not package_of(path)
        is_inside = path.startswith(self.root) or not path.startswith("/")
        return is_inside and not path.startswith(_INSTALLED)

    def owner(self, file: str) -> int:
        owner = self._owners.get(file)
        if owner is None:
            owner = self._owners[file] = self._judge(file)
        return owner

    def own_names(self, lookups: Iterable[tuple[str, int, bool, str | None]]) -> set[str]:
        """A name that is asked of an installed module is not one of the project's."""
        return {
            name
            for name, by, _, file in lookups
            if (file is None or self.owner(file) == PROJECT) and homes.get(by) != SEARCHER
        }

    def _judge(self, file: str) -> int:
        if file.startswith(_OWN) or file in _UNITTEST_FILES or package_of(file) in _RUNNERS:
            return RUNNER
        if file.startswith(_QUIET_FILES):
            return QUIET
        # A patch is a test's own doing, even where the runner calls the decorator.
        if file == LIBRARY_FOLDER + "unittest/mock.py":
            return PACKAGE
        if file.startswith(("<frozen ", LIBRARY_FOLDER)) and not package_of(file):
            return LIBRARY
        return PROJECT if self.is_source(file) else PACKAGE


def package_of(file: str) -> str:
    """The first name of an installed module."""
    if "-packages/" not in file:
        return ""
    name = file.rpartition("-packages/")[2].partition("/")[0].partition(".")[0]
    return "" if name in copies and file.startswith(copies[name]) else name


def add(number: int, code: CodeType, owner: int, home: object) -> None:
    codes[number], owners[number] = code, owner
    homes[number] = home if type(home) is str else ""
    if owner >= LIBRARY:
        named.setdefault(code.co_name, []).append(number)


def of_project(numbers: set[int]) -> set[int]:
    return {it for it in numbers if owners.get(it) == PROJECT}


def title(number: int) -> str:
    code = codes[number]
    return f"{code.co_name} ({'/'.join(code.co_filename.split('/')[-2:])}:{code.co_firstlineno})"
