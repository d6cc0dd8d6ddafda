-- +goose Up

-- Temporal keeps a schedule's times, and this its input. Holder is the key of the latest run that was not skipped.
CREATE TABLE weir_schedules (
    name   TEXT PRIMARY KEY,
    graph  TEXT NOT NULL,
    holder TEXT NOT NULL,
    doc    TEXT NOT NULL
);
