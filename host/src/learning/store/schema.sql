CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    item TEXT NOT NULL,
    action TEXT NOT NULL,
    state TEXT NOT NULL,
    follows INTEGER REFERENCES changes,
    origin TEXT NOT NULL,
    edits TEXT NOT NULL
);
CREATE INDEX changes_by_item ON changes (item);
CREATE UNIQUE INDEX one_draft_an_item ON changes (item) WHERE state = 'unreviewed';

-- Changes that are recorded, and whose files may not all be written yet.
CREATE TABLE unwritten (change INTEGER PRIMARY KEY REFERENCES changes);

-- A row's text never changes. An edit is a new row, whose `first` keeps the number that users know.
CREATE TABLE entries (
    row INTEGER PRIMARY KEY,
    first INTEGER,
    strategy TEXT NOT NULL,
    workspace TEXT NOT NULL, -- empty when the entry is the user's
    state TEXT NOT NULL,     -- live, replaced or forgotten
    text TEXT NOT NULL,
    keywords TEXT NOT NULL,
    origin TEXT NOT NULL
);
CREATE INDEX entries_by_shelf ON entries (strategy, workspace) WHERE state = 'live';
CREATE INDEX edited_entries ON entries (first) WHERE first IS NOT NULL;
CREATE INDEX forgotten_entries ON entries (workspace) WHERE state = 'forgotten';
CREATE VIRTUAL TABLE words USING fts5 (
    tokens, tokenize = 'porter unicode61', content = '', contentless_delete = 1
);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    workspace TEXT NOT NULL,
    model TEXT NOT NULL,
    conversation TEXT NOT NULL,
    turn INTEGER NOT NULL,
    due INTEGER NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE reports (workspace TEXT NOT NULL, line TEXT NOT NULL);

-- Cadences, pins and times of last use.
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
