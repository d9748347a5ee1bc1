//! `fetch` and `web_search`, against servers on loopback.

mod download;
mod fetch;
mod pages;
mod search;
