PRAGMA journal_mode=delete;
PRAGMA foreign_keys=OFF;
PRAGMA user_version=1;
BEGIN;
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE beats (id INTEGER PRIMARY KEY, entry TEXT NOT NULL);
CREATE TABLE actions (
    id INTEGER PRIMARY KEY,
    row TEXT NOT NULL,
    number INTEGER AS (row ->> 'number') STORED,
    open INTEGER AS (row ->> 'open') STORED
);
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
INSERT INTO state VALUES ('state_file', '{"table":{"heading":"## Pending Human Actions","table":"| # | Action | Impact | Urgent | Filed | Status |\n|---|---|---|---|---|---|\n| 1 | Decide whether to open on Sundays | HIGH | No | 2026-12-27 | Open |\n| 2 | Allow write_file to write @ROOT@/workspace/AGENTS.md | HIGH | No | 2026-12-27 | Approved 2026-12-27 |"},"last_number":2,"marks":{"untrusted":true,"private":true},"rewritten":false,"writers":0}');
INSERT INTO state VALUES ('budget', '{"date":"2026-12-27","spent":220,"refused":0}');
INSERT INTO state VALUES ('schedule', '{"runs":{"0d8f481ae6a79f64":"2026-12-27T09:00:00Z"},"last_beat":"2026-12-27T09:00:00Z","idle_beats":0,"failures":0,"paused_until":null}');
INSERT INTO beats VALUES (1, '{"beat":1,"started":"2026-12-27T09:00:00Z","outcome":"worked","tokens":220,"conversation":"e587ff1bd3ca","card":null,"summary":"Checked."}');
INSERT INTO actions VALUES (1, '{"id":1,"number":1,"action":"Decide whether to open on Sundays","impact":"HIGH","urgent":false,"filed":"2026-12-27T09:00:00Z","status":"Open","open":true,"place":"written","marks":{"untrusted":true,"private":true},"blocker":{"category":"policy","tried":[],"repro":"hours.txt"},"request":null,"answer":null,"paged":null,"goals":["0d8f481ae6a79f64"]}');
INSERT INTO actions VALUES (2, '{"id":2,"number":2,"action":"Allow write_file to write @ROOT@/workspace/AGENTS.md","impact":"HIGH","urgent":false,"filed":"2026-12-27T09:00:00Z","status":"Approved 2026-12-27","open":false,"place":"written","marks":{"untrusted":true,"private":true},"blocker":null,"request":{"digest":"@APPROVAL_SHA256@","action":{"type":"write","path":"@ROOT@/workspace/AGENTS.md"},"unspent_yes":true},"answer":{"verdict":"approved","note":null,"at":"2026-12-27T09:00:00Z","delivered":false},"paged":null,"goals":["0d8f481ae6a79f64"]}');
INSERT INTO questions VALUES (2, '{"tool":"write_file","subject":{"type":"protected_change","action":{"type":"write","path":"@ROOT@/workspace/AGENTS.md"},"path":"@ROOT@/workspace/AGENTS.md","diff":"--- /dev/null\n+++ @ROOT@/workspace/AGENTS.md\n@@ -0,0 +1 @@\n+Be brief.\n","content_sha256":"@CHANGE_SHA256@"},"marks":{"untrusted":true,"private":true},"read":[]}');
INSERT INTO cards VALUES (1, 'Print the menu', 'On card.', '{"by":"user"}', 'ready', 0, 0, 0, 0, NULL, NULL, NULL);
INSERT INTO cards VALUES (2, 'Hang the menu', '', '{"by":"user"}', 'todo', 0, 0, 0, 0, NULL, NULL, NULL);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES ('cards', 2);
INSERT INTO dependencies VALUES (2, 1);
INSERT INTO comments VALUES (1, 1, '{"at":"2026-12-27T09:00:00Z","author":{"by":"user"},"text":"Use the large type"}');
COMMIT;
