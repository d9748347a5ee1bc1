//! Serves `hotcell:parse`. A parser is a built-in component that gets bytes and is granted nothing,
//! so it gives its caller no authority, and a hostile file gets none of the caller's.

use std::sync::Arc;

use anyhow::Result;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Val, WasmList};

use super::instance::State;
use super::{Call, CallEnd, Code, Gate, Invocation, Sandbox, Scope, Source};
use crate::trusted::Image;
use crate::trusted::embedded::GUESTS;
use crate::trusted::policy::{Grants, ToolId};
use crate::trusted::sync::lock;

const IMAGES_A_CALL: usize = 4;
const NO_ANSWER: &str = "its parser gave no answer";

/// An error is words for the model.
type Parsed<T> = Result<T, String>;

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    linker
        .instance("hotcell:parse/documents@0.1.0")?
        .func_wrap_async(
            "text",
            |store: StoreContextMut<State>,
             (content, skipped, wanted): (WasmList<u8>, u64, u32)| {
                let (gate, content) = (
                    store.data().gate.clone(),
                    content.as_le_slice(&store).to_vec(),
                );
                Box::new(async move {
                    let params = vec![Val::U64(skipped), Val::U32(wanted)];
                    Ok((
                        match parse(&gate, "documents", "text", content, params).await {
                            Ok(Val::String(text)) => Ok(text),
                            other => Err(other.err().unwrap_or_default()),
                        },
                    ))
                })
            },
        )?;
    linker
        .instance("hotcell:parse/images@0.1.0")?
        .func_wrap_async(
            "show",
            |store: StoreContextMut<State>, (content,): (WasmList<u8>,)| {
                let (gate, content) = (
                    store.data().gate.clone(),
                    content.as_le_slice(&store).to_vec(),
                );
                Box::new(async move { Ok((show(&gate, content).await,)) })
            },
        )?;
    Ok(())
}

impl Code {
    /// The parsers that this build has, by name.
    pub fn parsers() -> impl Iterator<Item = (&'static str, Self)> {
        let parsers = GUESTS
            .iter()
            .filter(|guest| matches!(guest.name, "documents" | "images"));
        parsers.map(|guest| {
            (
                guest.name,
                Self {
                    sha256: guest.sha256.to_owned(),
                    source: Source::Embedded(guest.wasm),
                },
            )
        })
    }
}

async fn show(gate: &Arc<Gate>, content: Vec<u8>) -> Parsed<String> {
    let converted = parse(gate, "images", "convert", content, Vec::new()).await?;
    let Val::Tuple(parts) = converted else {
        return Err(NO_ANSWER.to_owned());
    };
    let [
        Val::String(description),
        Val::String(media_type),
        Val::String(base64),
    ] = &parts[..]
    else {
        return Err(NO_ANSWER.to_owned());
    };
    let image = Image {
        media_type: media_type.clone(),
        base64: base64.as_str().into(),
    };
    let mut images = lock(&gate.images);
    if images.len() == IMAGES_A_CALL {
        return Err(format!("a call can show at most {IMAGES_A_CALL} images"));
    }
    images.push(image);
    Ok(format!("[An image: {description}.]\n"))
}

async fn parse(
    gate: &Arc<Gate>,
    parser: &str,
    function: &str,
    content: Vec<u8>,
    params: Vec<Val>,
) -> Parsed<Val> {
    let found = Code::parsers().find(|(name, _)| *name == parser);
    let (_, code) = found.ok_or("this hotcell was built without the feature `documents`")?;
    let sandbox = Sandbox(gate.shared.clone());
    let loaded = {
        let _compiling = gate.pause_clock();
        sandbox.load(&code).await
    };
    let failed = |error: anyhow::Error| format!("the parser did not start: {error:#}");
    let call = Call {
        tool: ToolId {
            name: parser.to_owned(),
            component: None,
        },
        grants: Grants::default(),
        scope: Scope {
            cancel: gate.stop_token().clone(),
            ..gate.scope().clone()
        },
        invocation: Invocation {
            function: loaded
                .and_then(|loaded| loaded.function(None, function))
                .map_err(failed)?,
            params,
            args: Vec::new(),
            stdin: content,
            memory_mib: None,
        },
    };
    let finished = tokio::spawn(async move { sandbox.call(call).await }).await;
    let (finished, ..) = finished
        .map_err(|error| failed(error.into()))?
        .map_err(failed)?;
    match &finished.end {
        CallEnd::Returned(Some(Val::Result(Ok(Some(value))))) => Ok((**value).clone()),
        CallEnd::Returned(Some(Val::Result(Err(Some(cause)))))
            if let Val::String(cause) = &**cause =>
        {
            Err(cause.clone())
        }
        CallEnd::CutOff { reason, .. } => Err(format!(
            "it is damaged or too large for its parser: {reason}"
        )),
        _ => Err(NO_ANSWER.to_owned()),
    }
}
