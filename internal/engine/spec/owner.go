package spec

// OwnerFact begins the name of each fact that chooses whose MCP server takes a
// call. A tool's code is given such a fact only if it is trusted.
const OwnerFact = "mcp-owner-"
