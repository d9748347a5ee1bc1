//! The stored log of a conversation.
