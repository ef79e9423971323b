"""The plugin's files depend on each other in one direction, and only one knows the system."""

import graphlib
import re

from support.fake_game import PLUGIN_SOURCES

FILES = sorted(PLUGIN_SOURCES.glob("*.[ch]"))
STANDARD_C = {
    *("ctype", "errno", "inttypes", "limits", "math", "stdarg", "stdatomic"),
    *("stdbool", "stddef", "stdint", "stdio", "stdlib", "string"),
}


def test_no_file_depends_on_itself_through_others():
    """The build makes a call without a prototype an error, so includes show every dependency."""
    needs = {file.stem: set() for file in FILES}
    for file in FILES:
        needs[file.stem] |= set(re.findall(r'#include "(\w+)\.h"', file.read_text())) - {file.stem}
        assert file.suffix == ".h" or not re.search(r"^\s*extern ", file.read_text(), re.M)
    assert list(graphlib.TopologicalSorter(needs).static_order())[-1] == "proxy"


def test_only_one_file_knows_the_operating_system():
    for file in FILES:
        if file.stem != "system":
            text = file.read_text()
            assert set(re.findall(r"#include <(.+)\.h>", text)) <= STANDARD_C, file.name
            assert not re.search(r"_WIN32|__linux__|/proc/", text), file.name
