-- Small JSON values: the schedule, the day's tokens, what the host knows of STATE.md.
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE beats (id INTEGER PRIMARY KEY, entry TEXT NOT NULL);

CREATE TABLE actions (
    id INTEGER PRIMARY KEY,
    row TEXT NOT NULL,
    number INTEGER AS (row ->> 'number') STORED,
    open INTEGER AS (row ->> 'open') STORED
);

-- The request that a row waits for a yes to.
CREATE TABLE questions (
    action INTEGER PRIMARY KEY REFERENCES actions ON DELETE CASCADE,
    question TEXT NOT NULL
);

CREATE TABLE cards (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    author TEXT NOT NULL,
    status TEXT NOT NULL,
    priority INTEGER NOT NULL,
    -- Stays in todo until the user moves it.
    parked INTEGER NOT NULL,
    wants_review INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    -- The claim, while the card is running.
    worker TEXT,
    token INTEGER,
    lease_end INTEGER
);
CREATE INDEX cards_by_status ON cards (status, priority DESC, id);

CREATE TABLE dependencies (
    card INTEGER REFERENCES cards ON DELETE CASCADE,
    after INTEGER REFERENCES cards ON DELETE CASCADE,
    PRIMARY KEY (card, after)
);

CREATE TABLE blockers (
    card INTEGER REFERENCES cards ON DELETE CASCADE,
    action INTEGER REFERENCES actions ON DELETE CASCADE,
    PRIMARY KEY (card, action)
);

CREATE TABLE comments (
    id INTEGER PRIMARY KEY,
    card INTEGER NOT NULL REFERENCES cards ON DELETE CASCADE,
    comment TEXT NOT NULL
);
CREATE INDEX comments_by_card ON comments (card);
