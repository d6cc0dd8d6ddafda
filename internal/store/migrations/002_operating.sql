-- +goose Up

-- The status 'lost' is that of an open run that Temporal does not have. Its doc keeps the status that it had.
CREATE INDEX weir_runs_open ON weir_runs (graph, run) WHERE status IN ('running', 'waiting', 'stalled', 'lost');

-- When a start that may still be in progress stored this input. It is 0 in all other rows.
ALTER TABLE weir_blobs ADD COLUMN staged BIGINT NOT NULL DEFAULT 0;

-- The workers that are running. Source is the digest of the file that a graph was read from, if it was.
CREATE TABLE weir_hosts (
    graph  TEXT NOT NULL,
    worker TEXT NOT NULL,
    source TEXT NOT NULL,
    seen   BIGINT NOT NULL,
    PRIMARY KEY (graph, worker)
);

-- The runs that count towards an HTTP caller's limit.
CREATE TABLE weir_slots (
    graph  TEXT NOT NULL,
    caller TEXT NOT NULL,
    id     TEXT NOT NULL,
    at     BIGINT NOT NULL,
    PRIMARY KEY (graph, caller, id)
);
