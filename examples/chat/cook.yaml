# yaml-language-server: $schema=../../graph/yamlgraph/graph.schema.json
graph: cook
input:
  integrity: trusted
  confidentiality: private
  schema: {type: string}
tools:
  ask_user: {timeout: 1h}
nodes:
  cook:
    agent:
      instructions: Plan meals with the user. Ask how many will eat, unless you know.
      tools: [ask_user]
      remember: true
      stream: true
