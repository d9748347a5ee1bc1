//! Keeps what a guest prints, and measures what it returns.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime::component::Val;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::Gate;
use crate::trusted::limits::mib;
use crate::trusted::sync::lock;

#[derive(Clone)]
pub struct Capture {
    gate: Arc<Gate>,
    bytes: Arc<Mutex<Vec<u8>>>,
}

impl Capture {
    pub fn new(gate: &Arc<Gate>) -> Self {
        Self {
            gate: gate.clone(),
            bytes: Arc::default(),
        }
    }

    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.bytes))
    }
}

pub fn check_result_size(gate: &Gate, size: usize) -> std::io::Result<()> {
    let limit = gate.limits().result_mib;
    if size as u64 > mib(limit) {
        return Err(gate.over_limit("the result", limit, "result_mib"));
    }
    Ok(())
}

/// Visits the value and everything in it.
pub fn visit(value: &mut Val, visitor: &mut impl FnMut(&mut Val)) {
    visitor(value);
    match value {
        Val::Map(pairs) => pairs
            .iter_mut()
            .flat_map(|(key, item)| [key, item])
            .for_each(|item| visit(item, visitor)),
        Val::List(items) | Val::FixedLengthList(items) | Val::Tuple(items) => {
            items.iter_mut().for_each(|item| visit(item, visitor))
        }
        Val::Record(fields) => fields
            .iter_mut()
            .for_each(|(_, field)| visit(field, visitor)),
        Val::Variant(_, Some(inner))
        | Val::Option(Some(inner))
        | Val::Result(Ok(Some(inner)) | Err(Some(inner))) => {
            visit(inner, visitor);
        }
        _ => {}
    }
}

impl IsTerminal for Capture {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Capture {
    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Capture {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut kept = lock(&self.bytes);
        check_result_size(&self.gate, kept.len() + bytes.len())
            .map_err(|error| StreamError::Trap(error.into()))?;
        kept.extend_from_slice(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[async_trait]
impl Pollable for Capture {
    async fn ready(&mut self) {}
}
