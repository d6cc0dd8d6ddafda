-- These statements run on SQLite and on PostgreSQL as they are.
-- A doc is the JSON of a type in internal/engine/wire, or of a Blob. Times are Unix microseconds.

-- +goose Up
CREATE TABLE weir_runs (
    run     TEXT PRIMARY KEY,
    id      TEXT NOT NULL,
    graph   TEXT NOT NULL,
    status  TEXT NOT NULL,
    version BIGINT NOT NULL,
    started BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    doc     TEXT NOT NULL
);
CREATE INDEX weir_runs_by_id ON weir_runs (id, started);
CREATE INDEX weir_runs_by_start ON weir_runs (started);

CREATE TABLE weir_blobs (
    run TEXT NOT NULL,
    id  TEXT NOT NULL,
    doc TEXT NOT NULL,
    PRIMARY KEY (run, id)
);

CREATE TABLE weir_claims (
    run   TEXT NOT NULL,
    id    TEXT NOT NULL,
    round BIGINT NOT NULL,
    doc   TEXT,
    PRIMARY KEY (run, id)
);

CREATE TABLE weir_steps (
    run TEXT NOT NULL,
    seq BIGINT NOT NULL,
    doc TEXT NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE weir_audit (
    run TEXT NOT NULL,
    seq BIGINT NOT NULL,
    at  BIGINT NOT NULL,
    doc TEXT NOT NULL,
    PRIMARY KEY (run, seq)
);
CREATE INDEX weir_audit_by_time ON weir_audit (at);

CREATE TABLE weir_approvals (
    id      TEXT PRIMARY KEY,
    run     TEXT NOT NULL,
    status  TEXT NOT NULL,
    version BIGINT NOT NULL,
    asked   BIGINT NOT NULL,
    doc     TEXT NOT NULL
);
CREATE INDEX weir_approvals_by_status ON weir_approvals (status, asked, id);
CREATE INDEX weir_approvals_by_run ON weir_approvals (run);

-- The graphs that workers have hosted, and the bodies that HTTP callers have started runs with.
CREATE TABLE weir_graphs (
    name  TEXT PRIMARY KEY,
    queue TEXT NOT NULL,
    doc   TEXT NOT NULL
);

CREATE TABLE weir_requests (
    id     TEXT PRIMARY KEY,
    digest TEXT NOT NULL
);
