//! Runs the native commands that the user declared.
