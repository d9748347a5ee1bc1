PRAGMA journal_mode=wal;
PRAGMA foreign_keys=OFF;
PRAGMA user_version=1;
BEGIN;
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
CREATE TABLE unwritten (change INTEGER PRIMARY KEY REFERENCES changes);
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
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
INSERT INTO changes VALUES (1, 'store', 'add', 'applied', NULL, '{"actor":"user","at":"2026-12-27T11:17:21.022964234Z","conversation":null,"workspace":"@ROOT@/workspace","marks":{"untrusted":false,"private":false}}', '[{"path":"store/1","before":null,"after":"The flour supplier delivers on Thursday"}]');
INSERT INTO changes VALUES (2, 'USER.md', 'add', 'applied', NULL, '{"actor":"user","at":"2026-12-27T11:17:21.049905943Z","conversation":null,"workspace":"@ROOT@/workspace","marks":{"untrusted":false,"private":false}}', '[{"path":"USER.md","before":null,"after":"- Ada runs a bakery\n"}]');
INSERT INTO changes VALUES (3, 'MEMORY.md', 'add', 'applied', NULL, '{"actor":"user","at":"2026-12-27T11:17:21.080904446Z","conversation":null,"workspace":"@ROOT@/workspace","marks":{"untrusted":false,"private":false}}', '[{"path":"MEMORY.md","before":null,"after":"- The oven is a deck oven\n"}]');
INSERT INTO changes VALUES (4, 'behaviour.md', 'add', 'applied', NULL, '{"actor":"user","at":"2026-12-27T11:17:21.111541532Z","conversation":null,"workspace":"@ROOT@/workspace","marks":{"untrusted":false,"private":false}}', '[{"path":"behaviour.md","before":null,"after":"- Quote prices in euros\n"}]');
INSERT INTO changes VALUES (5, 'skills/proof-dough', 'create', 'applied', NULL, '{"actor":"agent","at":"2026-12-27T11:17:21.229551802Z","conversation":"ae9c50947212","workspace":"@ROOT@/workspace","marks":{"untrusted":false,"private":false}}', '[{"path":"skills/proof-dough/SKILL.md","before":null,"after":"---\nname: proof-dough\ndescription: \"When dough has to rise.\"\n---\n\nKeep it at 26 degrees for two hours.\n"}]');
INSERT INTO changes VALUES (6, 'MEMORY.md', 'add', 'unreviewed', NULL, '{"actor":"agent","at":"2026-12-27T11:17:21.572289734Z","conversation":"3bd7d310e1ba","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}', '[{"path":"MEMORY.md","before":"- The oven is a deck oven\n","after":"- The oven is a deck oven\n- A bun costs 3.20\n"}]');
INSERT INTO entries VALUES (1, NULL, 'facts', '@ROOT@/workspace', 'live', 'The flour supplier delivers on Thursday', '', '{"actor":"user","at":"2026-12-27T11:17:21.022964234Z","conversation":null,"workspace":"@ROOT@/workspace","marks":{"untrusted":false,"private":false}}');
INSERT INTO entries VALUES (2, NULL, 'conversations', '@ROOT@/workspace', 'live', 'User: Save how to proof dough as a skill', '', '{"actor":"agent","at":"2026-12-27T11:17:21.24564215Z","conversation":"ae9c50947212","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":false}}');
INSERT INTO entries VALUES (3, NULL, 'conversations', '@ROOT@/workspace', 'live', 'Assistant: Saved.', '', '{"actor":"agent","at":"2026-12-27T11:17:21.24564215Z","conversation":"ae9c50947212","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":false}}');
INSERT INTO entries VALUES (4, NULL, 'conversations', '@ROOT@/workspace', 'live', 'User: When is the bakery closed?', '', '{"actor":"agent","at":"2026-12-27T11:17:21.373099192Z","conversation":"6450cc6d2513","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}');
INSERT INTO entries VALUES (5, NULL, 'conversations', '@ROOT@/workspace', 'live', 'Assistant: On Monday.', '', '{"actor":"agent","at":"2026-12-27T11:17:21.373099192Z","conversation":"6450cc6d2513","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}');
INSERT INTO entries VALUES (6, NULL, 'conversations', '@ROOT@/workspace', 'live', 'User: And on Sunday?', '', '{"actor":"agent","at":"2026-12-27T11:17:21.452449088Z","conversation":"6450cc6d2513","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}');
INSERT INTO entries VALUES (7, NULL, 'conversations', '@ROOT@/workspace', 'live', 'Assistant: It is open.', '', '{"actor":"agent","at":"2026-12-27T11:17:21.452449088Z","conversation":"6450cc6d2513","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}');
INSERT INTO entries VALUES (8, NULL, 'conversations', '@ROOT@/workspace', 'live', 'User: Raise the price of a bun', '', '{"actor":"agent","at":"2026-12-27T11:17:21.586969602Z","conversation":"3bd7d310e1ba","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}');
INSERT INTO entries VALUES (9, NULL, 'conversations', '@ROOT@/workspace', 'live', 'Assistant: A bun now costs 3.20.', '', '{"actor":"agent","at":"2026-12-27T11:17:21.586969602Z","conversation":"3bd7d310e1ba","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}');
INSERT INTO entries VALUES (10, NULL, 'conversations', '@ROOT@/workspace', 'live', 'User: Tidy up', '', '{"actor":"agent","at":"2026-12-27T11:17:21.678611055Z","conversation":"3bd7d310e1ba","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}');
INSERT INTO entries VALUES (11, NULL, 'conversations', '@ROOT@/workspace', 'live', 'Assistant: Tidied.', '', '{"actor":"agent","at":"2026-12-27T11:17:21.678611055Z","conversation":"3bd7d310e1ba","workspace":"@ROOT@/workspace","marks":{"untrusted":true,"private":true}}');
DELETE FROM words_data;
INSERT INTO words_data VALUES (1, X'0B35');
INSERT INTO words_data VALUES (10, X'00000000FF0000010106060006010101010100000102010102020000020301010303000002040101040400000205010105050000020601010606000002');
INSERT INTO words_data VALUES (137438953473, X'000000491030@FACTS_SHELF@64656C69760102050B05666C6F75720102030B026F6E0102060B08737570706C6965720102040B037468650102020D0675727364616901020704140A070D08');
INSERT INTO words_data VALUES (274877906945, X'000000600C30@CONVERSATIONS_SHELF@61020408030C0573736973740302020B05646F7567680202070B03686F770202040B0570726F6F660202060B04736176650202030102030C046B696C6C02020A0B02746F0202050B047573657202020204110A0A080A0C0907');
INSERT INTO words_data VALUES (412316860417, X'000000601130@CONVERSATIONS_SHELF@6173736973740502020B0662616B6572690402060B05636C6F73650402070B01690402040B066D6F6E6461690502040B026F6E0502030B037468650402050B04757365720402020B047768656E04020304150B0A060B070809');
INSERT INTO words_data VALUES (549755813889, X'0000004F0E30@CONVERSATIONS_SHELF@616E640602030C0573736973740702020B01690702040C01740702030B026F6E0602040C0370656E0702050B0673756E6461690602050B047573657206020204120A060607080B');
INSERT INTO words_data VALUES (687194767361, X'000000750D30@CONVERSATIONS_SHELF@32300902080B01330902070B01610802070102030C0573736973740902020B0362756E0802080102040B04636F73740902060B036E6F770902050B026F660802060B0570726963650802050B04726169730802030B037468650802040B0475736572080202041106090A0B0908070A0908');
INSERT INTO words_data VALUES (824633720833, X'000000341130@CONVERSATIONS_SHELF@6173736973740B02020B04746964690A02030102030B0275700A02040C037365720A020204150C07');
DELETE FROM words_idx;
INSERT INTO words_idx VALUES (1, X'', 2);
INSERT INTO words_idx VALUES (2, X'', 2);
INSERT INTO words_idx VALUES (3, X'', 2);
INSERT INTO words_idx VALUES (4, X'', 2);
INSERT INTO words_idx VALUES (5, X'', 2);
INSERT INTO words_idx VALUES (6, X'', 2);
DELETE FROM words_docsize;
INSERT INTO words_docsize VALUES (1, X'06', 1);
INSERT INTO words_docsize VALUES (2, X'09', 2);
INSERT INTO words_docsize VALUES (3, X'02', 2);
INSERT INTO words_docsize VALUES (4, X'06', 3);
INSERT INTO words_docsize VALUES (5, X'03', 3);
INSERT INTO words_docsize VALUES (6, X'04', 4);
INSERT INTO words_docsize VALUES (7, X'04', 4);
INSERT INTO words_docsize VALUES (8, X'07', 5);
INSERT INTO words_docsize VALUES (9, X'07', 5);
INSERT INTO words_docsize VALUES (10, X'03', 6);
INSERT INTO words_docsize VALUES (11, X'02', 6);
DELETE FROM words_config;
INSERT INTO words_config VALUES ('version', 4);
DELETE FROM sqlite_sequence;
COMMIT;
