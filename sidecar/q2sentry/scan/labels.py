"""Short names for the files of a scan. They tell the files apart, and give no path away."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from q2sentry.base.text import printable


class Labels:
    """A file goes by its name, after as many of its folders as it takes to tell it from others."""

    def __init__(self, files: Iterable[Path]) -> None:
        parts = {
            printable(str(file)): Path(os.path.normpath(file.absolute())).parts[1:]
            for file in files
        }
        endings = Counter(
            each[-n:] for each in set(parts.values()) for n in range(1, len(each) + 1)
        )
        self._by_path = {}
        for path, each in parts.items():
            unique = (each[-n:] for n in range(1, len(each)) if endings[each[-n:]] == 1)
            self._by_path[path] = printable("/".join(next(unique, each)))

    def shorten(self, line: str) -> str:
        """Takes a line that begins with one of the paths, as names, warnings and errors do."""
        ends = [len(line), *(at for at in reversed(range(len(line))) if line[at] in ":!")]
        end = next((at for at in ends if line[:at] in self._by_path), None)
        return line if end is None else self._by_path[line[:end]] + line[end:]


def names_a_path(text: str) -> bool:
    return os.sep in text
