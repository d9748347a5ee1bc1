//! The front ends that work with nobody there: the heartbeat, and the board's workers.

mod briefing;
pub mod heartbeat;
mod turn;
mod worker;

pub use turn::{Runner, TurnReport};
pub use worker::{BoardWorker, Until, WorkEnd};
