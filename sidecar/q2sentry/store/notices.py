"""The notices that the Discord webhook has not taken yet."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

OPENED = ""  # In place of a text: the case itself says what there is to tell.


class Notice(NamedTuple):
    at: float
    case_id: int | None  # A notice that has a case goes when that does.
    text: str  # Without a case, its second line is the path of the page to link to.


def add_with_each_case(database: sqlite3.Connection) -> None:
    """While this connection lasts. No crash can then come between a case and its notice."""
    database.execute(
        "CREATE TEMP TRIGGER IF NOT EXISTS notice_of_case AFTER INSERT ON main.cases BEGIN "
        f"INSERT INTO notices (at, case_id, text) VALUES (NEW.opened_at, NEW.id, '{OPENED}'); END"
    )


def load(database: sqlite3.Connection) -> list[Notice]:
    query = "SELECT at, case_id, text FROM notices ORDER BY at, id"
    return [Notice(*row) for row in database.execute(query)]


def keep_only(
    database: sqlite3.Connection, waiting: Sequence[Notice], up_to_case: int
) -> set[Notice]:
    """Returns those that it stored. Later cases' notices stay: the caller lacks them yet."""
    database.execute("DELETE FROM notices WHERE case_id IS NULL OR case_id <= ?", (up_to_case,))
    insert = (
        "INSERT INTO notices (at, case_id, text) SELECT ?1, ?2, ?3 "
        "WHERE ?2 IS NULL OR ?2 IN (SELECT id FROM cases)"
    )
    return {notice for notice in waiting if database.execute(insert, notice).rowcount}
