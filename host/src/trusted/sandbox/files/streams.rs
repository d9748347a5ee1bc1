//! File streams. They work inline, so no write is still on its way when a call is rolled back.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::open::OpenFile;

const WRITE_AT_ONCE: usize = 1 << 20;

pub struct FileReader {
    pub file: Arc<OpenFile>,
    pub offset: u64,
}

pub struct FileWriter {
    pub file: Arc<OpenFile>,
    /// `None` appends.
    pub offset: Option<u64>,
}

impl InputStream for FileReader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes = self
            .file
            .read_at(self.offset, size as u64)
            .map_err(|error| failed(&self.file, error))?;
        if bytes.is_empty() && size > 0 {
            return Err(StreamError::Closed);
        }
        self.offset += bytes.len() as u64;
        Ok(bytes.into())
    }
}

impl OutputStream for FileWriter {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let written = self.file.write_at(self.offset, &bytes);
        written.map_err(|error| failed(&self.file, error))?;
        self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_AT_ONCE)
    }
}

#[async_trait]
impl Pollable for FileReader {
    async fn ready(&mut self) {}
}

#[async_trait]
impl Pollable for FileWriter {
    async fn ready(&mut self) {}
}

fn failed(file: &OpenFile, error: io::Error) -> StreamError {
    match file.ends_the_call(&error) {
        true => StreamError::Trap(error.into()),
        false => StreamError::LastOperationFailed(error.into()),
    }
}
