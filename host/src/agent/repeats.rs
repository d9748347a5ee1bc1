//! Notices a model that makes the same failing call again and again.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::conversation::CallRecord;
use crate::message::Status;

const WARN_AT: u32 = 2;
const END_AT: u32 = 4;

#[derive(Default)]
pub struct Repeats {
    /// For each tool and its arguments, this counts the steps in which the call failed.
    failures: HashMap<(String, String), u32>,
    this_step: HashSet<(String, String)>,
    worst: u32,
}

impl Repeats {
    pub fn start_step(&mut self) {
        self.this_step.clear();
        self.worst = 0;
    }

    pub fn note(&mut self, call: &CallRecord) {
        let key = (call.tool.clone(), canonical(&call.arguments));
        if call.status == Status::Ok {
            self.failures.remove(&key);
            // After an edit, the same call may well succeed, so the count starts again.
            if changed_a_file(call) {
                *self = Self::default();
            }
        } else if self.this_step.insert(key.clone()) {
            let failures = self.failures.entry(key).or_default();
            *failures += 1;
            self.worst = self.worst.max(*failures);
        }
    }

    /// How often this step's most repeated call has failed, when that deserves a warning.
    pub fn warning(&self) -> Option<u32> {
        (WARN_AT..END_AT)
            .contains(&self.worst)
            .then_some(self.worst)
    }

    pub fn is_stuck(&self) -> bool {
        self.worst >= END_AT
    }
}

/// Arguments that differ only in spacing or the order of keys count as the same.
fn canonical(arguments: &str) -> String {
    let Ok(mut value) = serde_json::from_str::<Value>(arguments) else {
        return arguments.to_owned();
    };
    value.sort_all_objects();
    value.to_string()
}

fn changed_a_file(call: &CallRecord) -> bool {
    let mut allowed = call.effects.iter().filter(|effect| effect.is_allowed());
    allowed.any(|effect| effect.action.changes_a_file())
}
