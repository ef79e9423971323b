from pathlib import Path

import pytest

from q2sentry.base.csv_files import read_table
from q2sentry.base.errors import Q2SentryError

PLAIN = 'file,label,note\nJörg.csv,human,"a, b"\nb.csv,bot\n'
SAVED = {
    **{name: PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "semicolons": "FILE; Label ;note\r\nJörg.csv; human;a, b\r\nb.csv;bot;\r\n;;\r\n".encode(),
    "tabs": "file\tlabel\tnote (who, why)\nJörg.csv\thuman\ta, b\nb.csv\tbot\n".encode(),
    "title": ("My file list, by label\n\n" + PLAIN).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(way):
    rows = read_table(Path("index.csv"), ("file", "label"), SAVED[way])

    assert [cells for _, cells in rows] == [
        {"file": "Jörg.csv", "label": "human", "note": "a, b"},
        {"file": "b.csv", "label": "bot", "note": ""},
    ]


def test_rows_keep_their_line_numbers():
    rows = read_table(Path("bans"), ["address"], b'address,why\n\na,"two\nlines"\nb,\n')

    assert [(line, cells["address"]) for line, cells in rows] == [(3, "a"), (5, "b")]


def test_one_column_is_a_table():
    assert read_table(Path("bans"), ["address"], b"Address\n::1\n") == [(2, {"address": "::1"})]


def test_errors_name_the_file_and_the_cause(tmp_path):
    with pytest.raises(Q2SentryError, match="a has no header with the columns file, label"):
        read_table(Path("a"), ("file", "label"), b"file,kind\n")
    with pytest.raises(Q2SentryError, match=r"cannot read .*absent: No such file"):
        read_table(tmp_path / "absent", ["file"])
