-- +goose Up

-- The HTTP client that started a run, or ''. It is NULL in a row that an earlier version wrote, until runs are next listed by it.
ALTER TABLE weir_runs ADD COLUMN caller TEXT;
CREATE INDEX weir_runs_by_caller ON weir_runs (caller, graph, started);

CREATE TABLE weir_tags (
    run TEXT NOT NULL,
    tag TEXT NOT NULL,
    PRIMARY KEY (run, tag)
);
CREATE INDEX weir_tags_by_tag ON weir_tags (tag, run);
