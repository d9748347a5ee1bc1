//! End-to-end tests: the real binary, real components, and servers on loopback.

mod acp;
mod agent;
mod authoring;
mod cli;
mod connect;
mod containment;
mod files;
mod interpreters;
mod jail;
mod learning;
mod library;
mod mcp;
mod models;
mod released;
mod support;
mod tools;
mod unattended;
mod web;
