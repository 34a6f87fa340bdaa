"""Small run files for tests of the verbs that take several. They begin as an import, and SQL gives them the rest."""

import sqlite3
from contextlib import closing

from importing import ImportCase


class RunsCase(ImportCase):
    def make_run(self, name, rows=(), facts=None, counts=(1, 1)):
        """`rows` are (kind, name, {metric: value}) and, for a span, its start and stop. `counts` are page faults, each in 1 s."""
        self.load(
            "".join(f"{i + 1}.000000000,{count},,page-faults,1000000,100.00,,\n" for i, count in enumerate(counts))
        )
        with closing(sqlite3.connect((self.dir / "run.mlens").rename(self.dir / name))) as db, db:
            db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", (facts or {}).items())
            db.execute("INSERT INTO tracks VALUES (1, 'stream 7', 'ns')")
            items = {}
            for kind, title, values, *span in rows:
                parent, title = (items[title], None) if kind == "launch" else (1, title)
                insert = "INSERT INTO items VALUES (NULL, ?, ?, ?)"
                item = items[title] = 1 if kind == "run" else db.execute(insert, (kind, parent, title)).lastrowid
                if span:
                    db.execute("INSERT INTO spans VALUES (?, 1, ?, ?)", (item, *span))
                for metric, value in values.items():
                    db.execute("INSERT OR IGNORE INTO metrics VALUES (NULL, ?, '', 'count', 'sum', '')", (metric,))
                    block, column = divmod(db.execute("SELECT id FROM metrics WHERE name = ?", (metric,)).fetchone()[0], 32)
                    db.execute("INSERT OR IGNORE INTO value_rows (item, block, known) VALUES (?, ?, 0)", (item, block))
                    update = f"UPDATE value_rows SET v{column} = ?, known = known | ? WHERE item = ? AND block = ?"
                    db.execute(update, (value, 1 << column, item, block))
        return name
