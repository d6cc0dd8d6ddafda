-- +goose Up

-- When an approval stopped being pending or, if that is not known, when it was asked. It is 0 until then.
ALTER TABLE weir_approvals ADD COLUMN decided BIGINT NOT NULL DEFAULT 0;
UPDATE weir_approvals SET decided = asked WHERE status NOT IN ('pending', 'lost');
CREATE INDEX weir_approvals_by_decision ON weir_approvals (decided, id);

-- The id of each run that another has called, and the key of that other.
CREATE TABLE weir_callees (
    id  TEXT PRIMARY KEY,
    run TEXT NOT NULL
);
