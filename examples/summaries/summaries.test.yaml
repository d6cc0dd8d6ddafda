# Run these with: weir test examples/summaries
# They need no MCP server and no model.

each file gets a summary:
  input: {pattern: "*.txt"}
  replies:
    summaries:
      # The agent runs once for each file, and takes the next answer each time.
      - {shown: [Boiler service], not_shown: [Garden rota], answer: The boiler is due.}
      - {shown: [Garden rota], answer: A rota.}
  results:
    search_files:
      - result: {content: "boiler.txt\ngarden.txt"}
    read_text_file:
      - {with: {path: boiler.txt}, result: {content: Boiler service}}
      - {with: {path: garden.txt}, result: {content: Garden rota}}
  expect:
    output:
      count: 2
      files: [{path: boiler.txt, summary: The boiler is due.}, {path: garden.txt, summary: A rota.}]

no file is read if none matches:
  input: {pattern: "*.pdf"}
  results:
    search_files:
      - result: {content: No matches found}
  expect:
    never: [read_text_file]
    output: {count: 0}
