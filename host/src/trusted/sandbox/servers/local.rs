//! A server that is a command. It runs in the jail, and speaks on its stdin and stdout.

use std::sync::Arc;

use anyhow::Result;
use rmcp::RoleClient;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::monitor::Monitor;
use crate::trusted::sandbox::Gate;
use crate::trusted::sandbox::jail::{Jail, Program};

const BUFFER_BYTES: usize = 64 << 10;

pub async fn start(
    gate: &Arc<Gate>,
    key: &str,
    words: &[String],
    monitor: Arc<Monitor>,
) -> Result<(Jail, impl Transport<RoleClient> + use<>)> {
    let program = Program {
        words: words.to_vec(),
        home: key.to_owned(),
        is_server: true,
        ..Program::default()
    };
    let (jail, pipes) = Jail::start(gate, program).await?;
    let (messages, sink) = tokio::io::duplex(BUFFER_BYTES);
    tokio::spawn(pass_messages(pipes.stdout, sink, monitor.clone()));
    tokio::spawn(note_printed(pipes.stderr, monitor));
    let transport = AsyncRwTransport::new_client(messages, pipes.stdin);
    // The monitor has already limited a line's length.
    Ok((jail, transport.with_max_line_length(usize::MAX)))
}

/// Many servers log to stdout too, so only the protocol's messages are passed on.
async fn pass_messages(
    stdout: impl AsyncRead + Unpin,
    mut sink: DuplexStream,
    monitor: Arc<Monitor>,
) {
    let mut stdout = BufReader::with_capacity(BUFFER_BYTES, stdout);
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut stdout).take(monitor.limit.saturating_add(1));
        let read = limited.read_until(b'\n', &mut line).await;
        if !matches!(read, Ok(1..)) || !monitor.count_message(line.len()) {
            return;
        }
        let (noise, message) = line.split_at(start_of_message(&line).unwrap_or(line.len()));
        monitor.note_printed(noise);
        if sink.write_all(message).await.is_err() {
            return;
        }
    }
}

/// An answer may follow noise that had no line end. A request that does is only quoted in a log.
fn start_of_message(line: &[u8]) -> Option<usize> {
    let has = |key: &str| memchr::memmem::find(line, key.as_bytes()).is_some();
    let start = memchr::memchr(b'{', line).filter(|_| has("\"jsonrpc\""))?;
    let is_alone = line[..start].trim_ascii().is_empty();
    (is_alone || has("\"result\"") || has("\"error\"")).then_some(start)
}

async fn note_printed(mut stderr: impl AsyncRead + Unpin, monitor: Arc<Monitor>) {
    let mut buffer = vec![0; BUFFER_BYTES];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await
        && monitor.count_bytes(count)
    {
        monitor.note_printed(&buffer[..count]);
    }
    monitor.silent.cancel();
}
