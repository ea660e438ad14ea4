"""What warming calls have cost today, shared by every `warm --send` on one schedule."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pipeline.errors import CacheleakError

SPENDING_FILE = "spent.sqlite"


class Spending:
    """A call's highest cost is booked before it is sent, so neither a crash nor a second job can pass the cap."""

    def __init__(self, folder: Path, cap_usd: float) -> None:
        self._path, self._cap_usd = folder / SPENDING_FILE, cap_usd
        self._day = datetime.now(UTC).date().isoformat()

    def reserve(self, usd: float) -> None:
        with self._transaction() as book:
            [spent] = book.execute("SELECT total(usd) FROM spent WHERE day = ?", (self._day,)).fetchone()
            if not spent + usd <= self._cap_usd:
                raise CacheleakError(
                    f"Not sent: it could cost ${usd:.4f}, "
                    f"and ${spent:.4f} of today's cap of ${self._cap_usd:g} is spent."
                )
            self._add(book, usd)

    def settle(self, reserved_usd: float, usd: float) -> None:
        with self._transaction() as book:
            self._add(book, usd - reserved_usd)

    def _add(self, book: sqlite3.Connection, usd: float) -> None:
        book.execute(
            "INSERT INTO spent VALUES (?, ?) ON CONFLICT (day) DO UPDATE SET usd = usd + excluded.usd", (self._day, usd)
        )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as book:
                book.execute("BEGIN IMMEDIATE")
                book.execute("CREATE TABLE IF NOT EXISTS spent (day TEXT PRIMARY KEY, usd REAL)")
                yield book
                book.execute("COMMIT")
        except sqlite3.Error as error:
            raise CacheleakError(f"Cannot keep count of the spending in {self._path}: {error}.") from None
