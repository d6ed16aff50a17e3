"""Help with a name that is not known."""

import difflib
from collections.abc import Collection

_MOST_LISTED = 40


def hint(name: str, known: Collection[str]) -> str:
    """Sentences to end a message with: the nearest known name, and all of them where they are few."""
    near = "".join(f" Did you mean {match!r}?" for match in difflib.get_close_matches(name, known, n=1))
    return near + (f" Known: {', '.join(known)}." if len(known) <= _MOST_LISTED else "")
