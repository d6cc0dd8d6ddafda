-- +goose Up

-- Every tool that a graph has had. A history may still name one that a deploy has removed.
CREATE TABLE weir_tools (
    graph TEXT NOT NULL,
    name  TEXT NOT NULL,
    PRIMARY KEY (graph, name)
);
