-- The run file's tables. docs/run-file.md explains them. values.c adds value_rows and its view, item_values.

CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE metrics (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    unit TEXT NOT NULL,
    kind TEXT NOT NULL,
    combine TEXT NOT NULL,
    description TEXT NOT NULL
);

CREATE TABLE items (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, parent INTEGER REFERENCES items, name TEXT);
CREATE INDEX items_by_kind ON items (kind);

CREATE TABLE tracks (id INTEGER PRIMARY KEY, name TEXT NOT NULL, axis TEXT NOT NULL);

CREATE TABLE spans (
    item INTEGER PRIMARY KEY REFERENCES items,
    track INTEGER NOT NULL REFERENCES tracks,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL
);

CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, sha256 TEXT, text TEXT);

CREATE TABLE sites (
    item INTEGER PRIMARY KEY REFERENCES items,
    position INTEGER NOT NULL,
    file INTEGER REFERENCES files,
    line INTEGER
);

CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    metric INTEGER NOT NULL REFERENCES metrics,
    item INTEGER NOT NULL REFERENCES items,
    axis TEXT NOT NULL,
    kind TEXT NOT NULL,
    layout TEXT NOT NULL,
    row_label TEXT,
    absent_is_zero INTEGER NOT NULL,
    x_start INTEGER NOT NULL,
    x_end INTEGER NOT NULL,
    x_shift INTEGER NOT NULL DEFAULT 0,
    samples INTEGER NOT NULL DEFAULT 0,
    row_count INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE series_rows (
    series INTEGER NOT NULL REFERENCES series,
    number INTEGER NOT NULL,
    name TEXT,
    position INTEGER NOT NULL,
    item INTEGER REFERENCES items,
    PRIMARY KEY (series, number)
) WITHOUT ROWID;

CREATE TABLE series_tiles (
    series INTEGER NOT NULL REFERENCES series,
    level INTEGER NOT NULL,
    first_cell INTEGER NOT NULL,
    cells INTEGER NOT NULL,
    x_begin INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (series, level, first_cell)
);

CREATE TABLE gaps (item INTEGER NOT NULL REFERENCES items, count INTEGER, reason TEXT NOT NULL);
CREATE INDEX gaps_by_item ON gaps (item);

CREATE TABLE findings (item INTEGER NOT NULL REFERENCES items, weight REAL NOT NULL, text TEXT NOT NULL);

CREATE VIEW item_metrics AS
SELECT i.id AS item, i.kind, coalesce(i.name, p.name) AS name, m.name AS metric, v.value
FROM items i LEFT JOIN items p ON p.id = i.parent JOIN item_values v ON v.item = i.id JOIN metrics m ON m.id = v.metric;
