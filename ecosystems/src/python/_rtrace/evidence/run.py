"""What all parts of the watcher share."""

from __future__ import annotations

from _thread import get_ident

from . import code
from .extension import Extension
from .scope import Scope
from .speech import Speech


class Run:
    def __init__(self, root: str, detail: str) -> None:
        """With no detail, the run is not traced, and only its effects are wanted."""
        self.thread = get_ident()
        self.files = code.Files(root)
        self.extension = Extension()
        self.speech = Speech(detail)
        # The first stands for the time outside any scope.
        self.scopes = [Scope(is_shared=True)]
        # The names of the modules that are being imported.
        self.imports: list[str] = []

    def is_in_test(self) -> bool:
        return any(it.kind == "test" for it in self.scopes)

    @property
    def scope(self) -> Scope:
        return self.scopes[-1]
