//! The loop: input in, events out.
