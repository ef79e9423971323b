"""The accounts in the database."""

import sqlite3
from dataclasses import astuple

from q2sentry.moderation.accounts import Account


def load(database: sqlite3.Connection) -> list[Account]:
    return [Account(*row) for row in database.execute("SELECT * FROM accounts ORDER BY rowid")]


def save(database: sqlite3.Connection, account: Account) -> None:
    database.execute("INSERT INTO accounts VALUES (?, ?, ?, ?, ?)", astuple(account))


def remove(database: sqlite3.Connection, account: Account) -> None:
    database.execute("DELETE FROM accounts WHERE name = ?", (account.name,))
