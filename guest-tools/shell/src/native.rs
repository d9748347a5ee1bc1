//! What a script is told when it asks for what only a real machine has.

use std::sync::Arc;

use bashkit::{Builtin, BuiltinContext, CommandResolver, ExecResult, async_trait};

/// bashkit's stand-ins for programs that need a network, a compiler or a real machine.
const STAND_INS: &[&str] = &[
    "curl", "df", "free", "http", "make", "openssl", "ps", "sudo", "uptime", "wget",
];

pub fn is_kept(builtin: &str) -> bool {
    !STAND_INS.contains(&builtin)
}

pub struct Resolver;

impl CommandResolver for Resolver {
    fn resolve(&self, name: &str) -> Option<Arc<dyn Builtin>> {
        Some(Arc::new(Missing(name.to_owned())))
    }
}

struct Missing(String);

#[async_trait]
impl Builtin for Missing {
    async fn execute(&self, _: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let name = self.0.as_str();
        let instead = match name {
            "curl" | "wget" => "There is no network here; use fetch.",
            _ => "Use run_command, which the user can grant with --allow-native.",
        };
        let message = format!(
            "bash: {name}: command not found. Native programs cannot run in this sandbox. {instead}\n"
        );
        Ok(ExecResult::err(message, 127))
    }
}
