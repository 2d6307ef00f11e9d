"""Arguments that an environment may change without touching those of the config, or of another copy."""

import copy
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

_MAX_COPIED_BYTES = 2**22


def copied(value: Any) -> Any:
    """Containers and arrays are copied. Other objects may be clients or locks, so they are shared."""
    numpy = sys.modules.get("numpy")  # the catalog is imported without it
    if numpy and isinstance(value, numpy.ndarray):
        return _copied_array(value)
    if type(value) is tuple:
        return tuple(map(copied, value))
    if type(value) is list:
        return list(map(copied, value))
    if type(value) in (dict, OrderedDict, defaultdict):
        table = copy.copy(value)
        table.update((name, copied(part)) for name, part in value.items())
        return table
    return copy.copy(value) if type(value) in (set, bytearray, deque, Counter) else value


def _copied_array(array: Any) -> Any:
    """Hundreds of copies of a data set would fill the memory, so a large one is shared, read-only."""
    if array.nbytes <= _MAX_COPIED_BYTES:
        return array.copy("K")
    view = array.view()
    view.flags.writeable = False
    return view
