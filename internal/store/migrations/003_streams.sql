-- +goose Up

-- The head of a run's stream: the id of its last event, and the last status that it has told.
-- Whoever appends locks this row, so events become visible in the order of their ids.
CREATE TABLE weir_streams (
    run     TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    doc     TEXT NOT NULL
);

-- An event's id is (n1, n2, n3). Attempt is that of the turn that wrote it, if one did.
CREATE TABLE weir_stream_events (
    run     TEXT NOT NULL,
    n1      BIGINT NOT NULL,
    n2      BIGINT NOT NULL,
    n3      BIGINT NOT NULL,
    attempt TEXT NOT NULL,
    doc     TEXT NOT NULL,
    PRIMARY KEY (run, n1, n2, n3)
);

-- The one attempt at a model's turn, or at a call, that may write to the stream.
CREATE TABLE weir_stream_writers (
    run     TEXT NOT NULL,
    step    TEXT NOT NULL,
    attempt TEXT NOT NULL,
    PRIMARY KEY (run, step)
);
