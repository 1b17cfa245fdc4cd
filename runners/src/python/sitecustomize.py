"""Loads rtrace's hooks, and then steps aside for the sitecustomize that it hides.

Every Python of the run reads this file, so it must parse on all versions.
"""

import os
import sys

_folder = os.path.dirname(__file__)
if sys.version_info >= (3, 8):  # noqa: UP036
    try:
        import _rtrace.hooks

        _rtrace.hooks.install()
    except Exception:
        os.access("/dev/null/rtrace/1/gap/message=the Python hook failed to load", os.F_OK)

sys.path[:] = [_entry for _entry in sys.path if _entry != _folder]
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
    # The import system expects to find the module that it is loading.
    sys.modules["sitecustomize"] = _this
