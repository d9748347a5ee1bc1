//! Memory, skills and behaviour rules.
