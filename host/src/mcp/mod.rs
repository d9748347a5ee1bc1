//! Serves the sandboxed tools to MCP clients.
