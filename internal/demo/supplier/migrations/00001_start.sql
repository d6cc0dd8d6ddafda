-- +goose Up
CREATE TABLE reservations (
    id          TEXT PRIMARY KEY,
    client      TEXT NOT NULL,
    status      TEXT NOT NULL CHECK (status IN ('confirmed', 'cancelled')),
    hotel_id    TEXT NOT NULL,
    flight_id   TEXT NOT NULL,
    checkin     TEXT NOT NULL,
    checkout    TEXT NOT NULL,
    guest_name  TEXT NOT NULL,
    guest_email TEXT NOT NULL,
    total_cents INTEGER NOT NULL
) STRICT;

-- One row for each room-night or seat that a confirmed reservation takes.
CREATE TABLE holds (
    reservation TEXT NOT NULL REFERENCES reservations (id),
    unit        TEXT NOT NULL,
    PRIMARY KEY (reservation, unit)
) STRICT;
CREATE INDEX holds_by_unit ON holds (unit);

CREATE TABLE outbox (
    id        TEXT PRIMARY KEY,
    client    TEXT NOT NULL,
    recipient TEXT NOT NULL,
    subject   TEXT NOT NULL,
    body      TEXT NOT NULL
) STRICT;

CREATE TABLE idempotency_keys (
    client  TEXT NOT NULL,
    key     TEXT NOT NULL,
    request TEXT NOT NULL,
    result  TEXT NOT NULL,
    PRIMARY KEY (client, key)
) STRICT;
