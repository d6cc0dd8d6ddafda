-- +goose Up

-- The inbox's sessions. Id is a digest of a cookie, and only that cookie opens sealed.
CREATE TABLE weir_sessions (
    id           TEXT PRIMARY KEY,
    sealed       TEXT NOT NULL,
    expires      BIGINT NOT NULL,
    locked_until BIGINT NOT NULL
);
