"""The servers on which automatic kicking has stopped itself, in the database."""

import sqlite3


def load(database: sqlite3.Connection) -> set[str]:
    return {row[0] for row in database.execute("SELECT * FROM halted_servers")}


def save(database: sqlite3.Connection, server: str) -> None:
    database.execute("REPLACE INTO halted_servers VALUES (?)", (server,))


def remove(database: sqlite3.Connection, server: str) -> None:
    database.execute("DELETE FROM halted_servers WHERE name = ?", (server,))
