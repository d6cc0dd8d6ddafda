# yaml-language-server: $schema=../../graph/yamlgraph/graph.schema.json
#
# A graph with a mistake in it, which docs/debugging.md finds and mends. It needs
#   npm install -g @modelcontextprotocol/server-filesystem
graph: payments
input:
  integrity: trusted
  schema: {type: string}
mcp:
  files:
    command: [mcp-server-filesystem, folder]
tools:
  # The bills are typed in by your own office, so they are trusted.
  list_directory: &reads
    mcp: files
    source_integrity: trusted
    confidentiality: private
    max_allowed_confidentiality: private
    idempotent: true
    fast: true
  read_text_file: *reads
  write_file:
    mcp: files
    source_integrity: trusted
    max_allowed_confidentiality: private
nodes:
  clerk:
    agent:
      instructions: >-
        Go through the folder "bills" in order, with one call at a time.
        Read each bill, and then write its payee and amount to pay-NUMBER.txt.
        At the end, give the total to pay.
      tools: [list_directory, read_text_file, write_file]
