//! `hotcell mcp`, with a client that writes JSON-RPC by hand and with the official SDK's.

mod approvals;
mod client;
mod http;
mod kept_between_calls;
mod sdk;
mod stdio;
