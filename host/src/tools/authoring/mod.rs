//! Scaffolds and builds tools.
