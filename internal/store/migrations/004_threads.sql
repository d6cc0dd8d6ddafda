-- +goose Up

-- A thread's own rows in weir_blobs have its key as their run. Messages counts those accepted.
-- All before the message Entered have ended, and Bits is how many secret bits they spent.
CREATE TABLE weir_threads (
    thread   TEXT PRIMARY KEY,
    graph    TEXT NOT NULL,
    caller   TEXT NOT NULL,
    name     TEXT NOT NULL,
    messages BIGINT NOT NULL,
    entered  BIGINT NOT NULL,
    bits     BIGINT NOT NULL,
    started  BIGINT NOT NULL,
    updated  BIGINT NOT NULL,
    UNIQUE (name, graph, caller)
);
CREATE INDEX weir_threads_by_caller ON weir_threads (graph, caller, updated);

-- Seq is 0 for a message that was refused after its workflow had started.
CREATE TABLE weir_messages (
    run    TEXT PRIMARY KEY,
    thread TEXT NOT NULL,
    seq    BIGINT NOT NULL
);
CREATE INDEX weir_messages_in_order ON weir_messages (thread, seq);

-- What an agent remembers of a thread, up to and including the message Through.
CREATE TABLE weir_memories (
    thread  TEXT NOT NULL,
    name    TEXT NOT NULL,
    through BIGINT NOT NULL,
    doc     TEXT NOT NULL,
    PRIMARY KEY (thread, name)
);
