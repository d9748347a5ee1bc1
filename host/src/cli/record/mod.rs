use anyhow::Result;

use super::{Context, Exit};

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(command: Command, _context: &Context) -> Result<Exit> {
    match command {}
}
