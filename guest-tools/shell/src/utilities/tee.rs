//! `tee`.

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};

use super::{Context, Utility, about};
use crate::files::reason;

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Tee {
    #[arg(short, long)]
    append: bool,
    #[arg(short, long)]
    ignore_interrupts: bool,
    files: Vec<String>,
}

#[async_trait]
impl Utility for Tee {
    /// It reads all of its input first, so that `sort list | tee list` loses nothing.
    async fn run(self, context: &Context<'_>) -> Result<i32> {
        let (content, files, mut status) =
            (context.open("-").await?.all().await?, &context.0.fs, 0);
        for name in &self.files {
            let path = context.resolve(name);
            let written = match name.as_str() {
                "/dev/stdout" => context.print(&content).await,
                "/dev/stderr" => context.0.stderr.write_all(&content).await,
                _ if self.append => files.append_file(&path, &content).await,
                _ => files.write_file(&path, &content).await,
            };
            if let Err(error) = written.map_err(about(name)) {
                context.warn(reason(&error)).await?;
                status = 1;
            }
        }
        context.print(content).await?;
        Ok(status)
    }
}
