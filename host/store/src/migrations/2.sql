-- Each unfinished todo, in the order in which it runs. Todos that share a `lane` can run at the
-- same times, so a board needs only the first few of each.
CREATE TABLE todo_lanes (
    goal_id TEXT NOT NULL,
    lane TEXT NOT NULL,
    priority INTEGER NOT NULL,
    record INTEGER NOT NULL UNIQUE,
    PRIMARY KEY (goal_id, lane, priority, record)
) WITHOUT ROWID;

-- The todos whose lane may change when `awaited` ends or is reopened.
CREATE TABLE todo_waiters (
    awaited TEXT NOT NULL,
    waiter TEXT NOT NULL,
    PRIMARY KEY (awaited, waiter)
) WITHOUT ROWID;

CREATE INDEX turns_by_todo ON records (body ->> 'todo_id', n) WHERE kind = 'turn';
