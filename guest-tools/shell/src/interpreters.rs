//! `python` and `node`. The host runs their components as part of this call, on the same files.

use bashkit::{Command, CommandContext, CommandStatus, Result, async_trait};

use crate::files::reason;
use crate::hotcell::run::interpreters::{Interpreter, run};
use crate::utilities::{Context, failure};

pub const NAMES: [&str; 4] = ["node", "pytest", "python", "python3"];
const NOT_FOUND: i32 = 127;

pub struct Script;

#[async_trait]
impl Command for Script {
    async fn execute(&self, context: CommandContext<'_>) -> Result<CommandStatus> {
        let context = Context(context);
        Ok(CommandStatus::with_code(match start(&context).await {
            Ok(status) => status,
            Err(error) => context.warn(reason(&error)).await.map(|()| 1)?,
        }))
    }
}

async fn start(context: &Context<'_>) -> Result<i32> {
    let (mut stdin, given) = (context.open("-").await?.all().await?, context.0.args);
    let words = |first: &[&str], rest: &[String]| {
        first
            .iter()
            .map(|word| word.to_string())
            .chain(rest.to_vec())
            .collect()
    };
    // Python's runner reads its own command line. Node's is given the code, and the script's path or none.
    let (interpreter, code, arguments): (_, _, Vec<String>) =
        match (context.0.name, given.first().map(String::as_str)) {
            ("pytest", _) => (
                Interpreter::Python,
                Vec::new(),
                words(&["python", "-m", "pytest"], given),
            ),
            ("python" | "python3", _) => {
                (Interpreter::Python, Vec::new(), words(&["python"], given))
            }
            (_, Some("-v" | "--version")) => (
                Interpreter::Javascript,
                "console.log(process.version)".into(),
                words(&["node"], &[]),
            ),
            (_, Some("-e" | "--eval")) if given.len() > 1 => (
                Interpreter::Javascript,
                given[1].clone().into(),
                words(&["node", ""], &given[2..]),
            ),
            (_, None | Some("-")) => (
                Interpreter::Javascript,
                std::mem::take(&mut stdin),
                words(&["node", ""], given),
            ),
            (_, Some(option)) if option.starts_with('-') => {
                return Err(failure(format!(
                    "{option} is not supported; give a file, or -e CODE"
                )));
            }
            (_, Some(name)) => {
                let path = context.resolve(name).to_string_lossy().into_owned();
                (
                    Interpreter::Javascript,
                    context.open(name).await?.all().await?,
                    words(&["node", &path], &given[1..]),
                )
            }
        };
    let mut environment = context.0.env.clone();
    environment.insert("PWD".into(), context.0.cwd.to_string_lossy().into());
    let environment: Vec<_> = environment.into_iter().collect();
    match run(
        interpreter,
        &String::from_utf8_lossy(&code),
        &arguments,
        &environment,
        &stdin,
    ) {
        Ok((status, stdout, stderr)) => {
            context.0.stderr.write_all(&stderr).await?;
            // A reader such as `head` may have left already.
            drop(context.print(stdout).await);
            Ok(status.into())
        }
        Err(missing) => context.warn(missing).await.map(|()| NOT_FOUND),
    }
}
