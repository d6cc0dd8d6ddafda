# yaml-language-server: $schema=../../graph/yamlgraph/graph.schema.json
#
# Summarises each file of a folder, on the reference MCP filesystem server:
#   npm install -g @modelcontextprotocol/server-filesystem
# No model chooses what is read, and the one that reads a file has no tools.
graph: summaries
input:
  integrity: trusted
  schema:
    type: object
    properties:
      pattern: {type: string}
    required: [pattern]
    additionalProperties: false
mcp:
  files:
    command: [mcp-server-filesystem, folder]
tools:
  # Anyone may have written these files, and their names too. weir check warns
  # of such tools; these are safe, since they send nothing outside the folder.
  search_files: &reads
    mcp: files
    source_integrity: untrusted
    confidentiality: private
    accepts_untrusted: true
    max_allowed_confidentiality: private
    idempotent: true
  read_text_file: *reads
nodes:
  found:
    tool: search_files
    input: {pattern: input.pattern}
    literals: {path: .}
  texts:
    # The server gives one text, with a path on each line.
    map: 'found.content.split("\n").filter(line, line != "No matches found")'
    tool: read_text_file
    input: {path: item}
  summaries:
    map: texts
    agent: {instructions: Summarise the file in one sentence.}
    input: {file: item.content}
edges:
  - {from: found, to: texts}
  - {from: texts, to: summaries}
output:
  count: size(summaries)
  files: >-
    summaries.transformList(i, summary, {"path": found.content.split("\n")[i], "summary": summary})
