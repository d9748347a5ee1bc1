//! The heartbeat, Pending Human Actions and the board.
