//! How a call really ended. What the tool says of that is not enough.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use wasmtime::component::Val;

use super::values::encode;
use crate::config::Prompts;
use crate::message::Status;
use crate::trusted::Image;
use crate::trusted::policy::Effect;
use crate::trusted::sandbox::{CallEnd, Finished};

const REFUSALS_SHOWN: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub struct CallOutcome {
    pub status: Status,
    pub output: Value,
    /// What a function printed is kept here when its result is not text.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub printed: String,
    pub effects: Vec<Effect>,
    #[serde(skip)]
    pub images: Vec<Image>,
}

impl CallOutcome {
    /// A call that never started.
    pub fn error(text: impl Into<String>) -> Self {
        Self {
            status: Status::Error,
            output: Value::String(text.into()),
            printed: String::new(),
            effects: Vec::new(),
            images: Vec::new(),
        }
    }

    pub fn of(finished: Finished, is_command: bool, prompts: &Prompts) -> Result<Self> {
        let Finished {
            end,
            stdout,
            mut stderr,
            remarks,
            effects,
        } = finished;
        if !remarks.is_empty() {
            let remarks = prompts.render("tools/remarks.md", json!({ "remarks": remarks }))?;
            stderr.extend(remarks.bytes());
        }
        let (stdout, stderr) = (
            String::from_utf8_lossy(&stdout),
            String::from_utf8_lossy(&stderr),
        );
        let mut printed = stdout.to_string();
        if !stderr.is_empty() {
            printed = joined(&printed, &format!("[stderr]\n{stderr}"));
        }
        let exited = |code: i32| if code == 0 { Status::Ok } else { Status::Error };
        let command = |code: i32| json!({"stdout": stdout, "stderr": stderr, "exit_status": code});
        let (status, output) = match end {
            CallEnd::CutOff { status, reason } => {
                let partial = if printed.is_empty() {
                    ""
                } else {
                    "[the output above is partial]\n"
                };
                let advice = match reason.ends_with("(limits.memory_mib)") {
                    true => prompts.render("tools/out-of-memory.md", ())?,
                    false => String::new(),
                };
                (
                    status,
                    joined(&format!("{partial}{reason}"), advice.trim_end()).into(),
                )
            }
            CallEnd::Exited(code) if is_command => (exited(code), command(code)),
            CallEnd::Exited(code) => (exited(code), format!("exit status {code}").into()),
            CallEnd::Returned(value) if is_command => {
                let code = i32::from(matches!(value, Some(Val::Result(Err(_)))));
                (exited(code), command(code))
            }
            CallEnd::Returned(Some(Val::Result(Ok(value)))) => {
                (Status::Ok, payload(value.map(|it| *it)))
            }
            CallEnd::Returned(Some(Val::Result(Err(value)))) => {
                (Status::Error, payload(value.map(|it| *it)))
            }
            CallEnd::Returned(value) => (Status::Ok, payload(value)),
        };
        let (output, printed) = match output {
            Value::String(text) if !printed.is_empty() => {
                (joined(&printed, &text).into(), String::new())
            }
            other if is_command => (other, String::new()),
            other => (other, printed),
        };
        let (said, status) = (status, true_status(status, &effects));
        let output = match output {
            Value::String(text) if said == Status::Ok && status == Status::Denied => {
                joined(&text, &prompts.render("tools/not-made.md", ())?).into()
            }
            output => output,
        };
        Ok(Self {
            status,
            output,
            printed,
            effects,
            images: Vec::new(),
        })
    }

    /// Returns a string as it is, and anything else as JSON.
    pub fn output_text(&self) -> String {
        match &self.output {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// A model gets all that the tool gave, and then what the host refused, since a guest sees a
    /// refusal only as an errno.
    pub fn text(&self, prompts: &Prompts) -> Result<String> {
        let mut text = self.output_text();
        if !self.printed.is_empty() {
            text = joined(&self.printed, &text);
        }
        let mut refused = self.effects.iter().filter(|effect| !effect.is_allowed());
        let shown = refused.by_ref().take(REFUSALS_SHOWN);
        let shown = Vec::from_iter(shown.map(|effect| (effect.to_string(), effect.flag())));
        if shown.is_empty() {
            return Ok(text);
        }
        let values = json!({ "refused": shown, "more": refused.count() });
        let refusals = prompts.render("tools/refusals.md", values)?;
        Ok(joined(&text, refusals.trim_end()))
    }
}

fn payload(value: Option<Val>) -> Value {
    value.map_or(Value::Null, encode)
}

/// A tool can succeed despite a refused read or request. But a change may be refused after the tool
/// was told that it was made, so a refused change is `denied` whatever the tool says.
fn true_status(said: Status, effects: &[Effect]) -> Status {
    let mut refused = effects.iter().filter(|effect| !effect.is_allowed());
    match said {
        Status::Ok if refused.any(|effect| effect.action.changes_a_file()) => Status::Denied,
        // Many guests answer a refusal by crashing.
        Status::Error | Status::Trap if refused.next().is_some() => Status::Denied,
        _ => said,
    }
}

fn joined(first: &str, second: &str) -> String {
    let is_apart = first.is_empty() || second.is_empty() || first.ends_with('\n');
    format!("{first}{}{second}", if is_apart { "" } else { "\n" })
}
