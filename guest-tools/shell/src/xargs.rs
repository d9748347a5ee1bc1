//! Makes `xargs` fail when any of its commands did. bashkit's gives the status of the last one alone,
//! so each is run through a step that remembers the failures before it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use bashkit::{
    Builtin, BuiltinContext, ExecResult, ExecutionPlan, Result, SubCommand, async_trait,
};

pub const STEP: &str = "xargs-step";
const SHORT_WITH_VALUE: &str = "adEILnPs";
const LONG_WITH_VALUE: [&str; 6] = [
    "arg-file",
    "delimiter",
    "max-args",
    "max-chars",
    "max-procs",
    "process-slot-var",
];

/// The status so far of each `xargs` that has started.
fn statuses() -> MutexGuard<'static, Vec<i32>> {
    static STATUSES: Mutex<Vec<i32>> = Mutex::new(Vec::new());
    STATUSES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Puts the step before the command. With `-t`, bashkit gets the status right by itself.
pub fn add_step(arguments: &mut Vec<String>) {
    let mut at = 0;
    while let Some(option) = arguments.get(at).and_then(|word| word.strip_prefix('-')) {
        let letters = option
            .split(|c| SHORT_WITH_VALUE.contains(c) || "eil".contains(c))
            .next()
            .unwrap_or_default();
        let takes_next = match option.strip_prefix('-') {
            Some("verbose") => return,
            Some(long) => LONG_WITH_VALUE.contains(&long),
            None if letters.contains('t') => return,
            None => {
                option.len() == letters.len() + 1
                    && option.ends_with(|c| SHORT_WITH_VALUE.contains(c))
            }
        };
        at += 1 + usize::from(takes_next);
    }
    if at < arguments.len() {
        let mut statuses = statuses();
        arguments.splice(at..at, [STEP.into(), statuses.len().to_string()]);
        statuses.push(0);
    }
}

/// `STEP RUN COMMAND…` runs the command and then `STEP RUN "" STATUS`, which gives the status so far.
pub struct Step;

#[async_trait]
impl Builtin for Step {
    async fn execution_plan(&self, context: &BuiltinContext<'_>) -> Result<Option<ExecutionPlan>> {
        let Some((run, command)) = context
            .args
            .split_first()
            .filter(|(_, command)| command.first().is_some_and(|name| !name.is_empty()))
        else {
            return Ok(None);
        };
        let words: Vec<String> = command
            .iter()
            .map(|word| format!("'{}'", word.replace('\'', r"'\''")))
            .collect();
        let script = format!(
            "if {}; then {STEP} {run} '' 0; else {STEP} {run} '' $?; fi",
            words.join(" ")
        );
        let command = SubCommand {
            name: "eval".into(),
            args: vec![script],
            stdin: context.stdin.cloned(),
            assignments: Vec::new(),
        };
        Ok(Some(ExecutionPlan::Batch {
            commands: vec![command],
        }))
    }

    async fn execute(&self, context: BuiltinContext<'_>) -> Result<ExecResult> {
        let number = |at: usize| {
            context
                .args
                .get(at)
                .and_then(|word| word.parse::<usize>().ok())
        };
        let mut statuses = statuses();
        let Some(so_far) = number(0).and_then(|run| statuses.get_mut(run)) else {
            return Ok(ExecResult::err(
                format!("{STEP}: only xargs runs this\n"),
                2,
            ));
        };
        *so_far = (*so_far).max(match number(2) {
            Some(0) => 0,
            Some(255) => 124,
            Some(status @ (126 | 127)) => status as i32,
            _ => 123,
        });
        Ok(ExecResult::with_code("", *so_far))
    }
}
