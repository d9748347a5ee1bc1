//! interpreters
