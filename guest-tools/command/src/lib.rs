//! `run_command`. The host decides where the command runs, and runs it.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/command.wit"],
    world: "hotcell:command/command",
    generate_all,
});

struct Command;

impl exports::hotcell::command::tools::Guest for Command {
    fn run_command(command: String, timeout_seconds: Option<u32>) -> Result<String, String> {
        match timeout_seconds {
            Some(seconds) => hotcell::host::command::run_for(&command, seconds),
            None => hotcell::host::command::run(&command),
        }
    }
}

export!(Command);
