-- +goose Up

-- A fork holds copies of its original's content, so it is erased with it.
CREATE TABLE weir_forks (
    run      TEXT PRIMARY KEY,
    original TEXT NOT NULL
);
CREATE INDEX weir_forks_by_original ON weir_forks (original);
