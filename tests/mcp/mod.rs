//! `hotcell mcp`, with a client that writes JSON-RPC by hand and with the official SDK's.

mod approvals;
mod client;
mod http;
mod sdk;
mod stdio;
