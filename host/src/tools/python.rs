//! Builds and finds the Python runtime.
