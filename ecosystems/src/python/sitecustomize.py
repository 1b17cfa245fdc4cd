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
# If there is no other, `site` expects this ImportError, and forgets this module too.
__import__("sitecustomize")
