"""Keeps scoring usable in a forked child, which inherits its parent's locks and sessions but none of its threads."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from functools import cached_property

# A fork waits for this lock, so what it guards is never half done in the child.
no_fork = threading.RLock()


def after_fork(repair: Callable[[], None]) -> Callable[[], None]:
    """Decorate a function to have it called in each forked child, on systems that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=repair)
    return repair


@after_fork
def _unlock_cached_properties() -> None:
    """Python 3.11 holds a lock of the class while any thread works out a `cached_property` of one of its objects."""
    modules = [module for name, module in sys.modules.items() if name.startswith("monai_nodule.")]
    classes = [member for module in modules for member in vars(module).values() if isinstance(member, type)]
    for attribute in (attribute for member in classes for attribute in vars(member).values()):
        if isinstance(attribute, cached_property) and "lock" in vars(attribute):
            vars(attribute)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=no_fork.release)
