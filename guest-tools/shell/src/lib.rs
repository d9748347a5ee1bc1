//! `run_shell`: the bashkit interpreter over the files that the host lets it see.

mod archives;
mod arguments;
mod bytes;
mod copy;
mod diff;
mod files;
mod interpreters;
mod mend;
mod native;
mod quoting;
mod rg;
mod slashes;
mod utilities;
mod xargs;

use std::env;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bashkit::{Bash, ExecutionLimits, MemoryLimits, SessionLimits, StreamData};

use utilities::command;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/run", "../../wit/tools/shell.wit"],
    world: "hotcell:shell/shell",
    generate_all,
});

/// Other names for what is built in.
const PRELUDE: &str = r#"
zcat() { gzip -dc "$@"; }
/bin/bash() { bash "$@"; }
/bin/sh() { sh "$@"; }
/usr/bin/env() { env "$@"; }
"#;

struct Shell;
export!(Shell);

impl exports::hotcell::shell::tools::Guest for Shell {
    fn run_shell(code: String) -> Result<String, String> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .map_err(|error| error.to_string())?;
        match runtime.block_on(run(&code)) {
            0 => Ok("exit status 0".into()),
            status => Err(format!("exit status {status}")),
        }
    }
}

async fn run(code: &str) -> i32 {
    let code = code.trim_start_matches('\u{feff}');
    let is_from_windows = code
        .split_once('\n')
        .is_some_and(|(line, _)| line.ends_with('\r'));
    let code = code.replace(if is_from_windows { "\r\n" } else { "\n" }, "\n");
    let code = match mend::mend(&code) {
        Ok(code) => code,
        Err(problem) => {
            eprintln!("bash: {problem}");
            return 2;
        }
    };
    let mut bash = interpreter();
    bytes::start(&code, bash.cancellation_token());
    let outcome = async {
        bash.exec(PRELUDE).await?;
        bash.exec_streaming(&code, Box::new(pass_on)).await
    };
    let outcome = outcome.await;
    if bytes::finish() {
        return 1;
    }
    match outcome {
        Ok(result) => result.exit_code,
        Err(error) => {
            eprintln!("bash: {error}");
            2
        }
    }
}

fn interpreter() -> Bash {
    let workspace = wasi::cli::environment::initial_cwd().unwrap_or_else(|| "/".into());
    let builder = Bash::builder()
        .fs(Arc::new(files::HostFiles::default()))
        // bashkit's own /etc and /proc would pass for the machine's.
        .rootfs(false)
        .cwd(&workspace)
        .env("PWD", &workspace)
        .env("HOME", "/tmp")
        .env("PATH", "/tmp/bin")
        .limits(limits())
        .session_limits(SessionLimits::unlimited())
        .memory_limits(MemoryLimits::unlimited())
        .before_tool(Box::new(arguments::review))
        .builtin("cp", Box::new(copy::Transfer::Copy))
        .builtin("mv", Box::new(copy::Transfer::Move))
        .builtin("diff", Box::new(diff::Diff))
        .builtin(xargs::STEP, Box::new(xargs::Step))
        .command("bc", command::<utilities::bc::Bc>())
        .command("cut", command::<utilities::cut::Cut>())
        .command("expr", command::<utilities::expr::Expr>())
        .command("head", command::<utilities::ends::Ends>())
        .command("rm", command::<utilities::rm::Rm>())
        .command("split", command::<utilities::split::Split>())
        .command("tail", command::<utilities::ends::Ends>())
        .command("tar", command::<archives::tar::Tar>())
        .command("tee", command::<utilities::tee::Tee>())
        .command("unzip", command::<archives::unzip::Unzip>())
        .command("wc", command::<utilities::wc::Wc>())
        .command("zip", command::<archives::zip::Zip>())
        .builtin_filter(native::is_kept)
        .command_resolver(Arc::new(native::Resolver));
    let builder = interpreters::NAMES.iter().fold(builder, |builder, name| {
        builder.command(*name, interpreters::Script)
    });
    let builder = env::vars().fold(builder, |builder, (name, value)| builder.env(name, value));
    // jq's date library looks under these for time zones. Its defaults would be recorded as refusals.
    for name in ["ANDROID_ROOT", "ANDROID_DATA"] {
        // SAFETY: a component has one thread.
        unsafe { env::set_var(name, "/tmp") };
    }
    builder.build()
}

/// The host limits time, memory and output. Only the limits on nesting stay, which protect the stack.
fn limits() -> ExecutionLimits {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    const ANY_SIZE: usize = usize::MAX / 2;
    ExecutionLimits {
        timeout: YEAR,
        parser_timeout: YEAR,
        max_work_units: u64::MAX,
        max_aggregate_input_bytes: u64::MAX,
        max_live_intermediate_bytes: u64::MAX,
        max_commands: ANY_SIZE,
        max_loop_iterations: ANY_SIZE,
        max_total_loop_iterations: ANY_SIZE,
        max_input_bytes: ANY_SIZE,
        // On some syntax errors the parser never ends by itself.
        max_parser_operations: 20_000_000,
        max_stdout_bytes: ANY_SIZE,
        max_stderr_bytes: ANY_SIZE,
        max_word_split_fields: ANY_SIZE,
        max_word_split_bytes: ANY_SIZE,
        ..ExecutionLimits::default()
    }
}

/// Output goes to the host as it is made, so that it survives a timeout.
fn pass_on(stdout: &StreamData, stderr: &StreamData) {
    // A write fails only when the host is ending the call.
    let _ = io::stdout().write_all(stdout.as_bytes());
    let _ = io::stdout().flush();
    let _ = io::stderr().write_all(stderr.as_bytes());
}
