//! The heartbeat, Pending Human Actions and the board.

mod approvals;
mod board;
mod goals;
mod marks;
mod month;
mod office;
mod requests;
mod schedule;
mod table;
mod table_guard;
mod workers;
