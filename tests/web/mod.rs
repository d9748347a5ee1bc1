//! `fetch` and `web_search`, against servers on loopback.

mod fetch;
mod pages;
mod search;
