//! Runs one call in a fresh instance, and enforces policy on all that it does. Knows no model.
