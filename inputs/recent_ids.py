"""Tells a repeat from something new, in bounded memory."""

from collections import OrderedDict
from collections.abc import Hashable


class RecentIds:
    """The last `most` distinct ids. A repeat does not make an id recent again."""

    def __init__(self, most: int) -> None:
        self._most = most
        # A plain dict takes ever longer to find its first key when that is deleted again and again.
        self._ids: OrderedDict[Hashable, None] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._ids

    def add(self, key: Hashable) -> bool:
        """Whether it was new."""
        if key in self._ids:
            return False
        self._ids[key] = None
        if len(self._ids) > self._most:
            self._ids.popitem(last=False)
        return True
