# yaml-language-server: $schema=../../graph/yamlgraph/graph.schema.json
#
# An assistant for one folder, on the reference MCP filesystem server:
#   npm install -g @modelcontextprotocol/server-filesystem
graph: files
input:
  integrity: trusted
  schema:
    type: object
    properties:
      task: {type: string}
    required: [task]
    additionalProperties: false
security:
  # The model reads the files itself, so a file can fool it. The gate still holds.
  auto_hide_untrusted: false
mcp:
  files:
    command: [mcp-server-filesystem, folder]
tools:
  # Anyone may have written these files, and their names too. weir check warns
  # of such tools; these are safe, since they send nothing outside the folder.
  list_directory: &reads
    mcp: files
    source_integrity: untrusted
    confidentiality: private
    accepts_untrusted: true
    max_allowed_confidentiality: private
    idempotent: true
  read_text_file: *reads
  # Once the model has read anything, a write waits for a person.
  write_file:
    mcp: files
    source_integrity: trusted
    max_allowed_confidentiality: private
    audited: [path]
nodes:
  assistant:
    agent:
      instructions: >-
        You look after one folder. Paths are relative to it, and "." is the folder itself.
        Do the task, then answer in a few sentences.
      tools: [list_directory, read_text_file, write_file]
    input: {task: input.task}
