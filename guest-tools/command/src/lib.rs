//! `run_command`. The host checks the command, asks the user and runs it.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/command.wit"],
    world: "hotcell:command/command",
    generate_all,
});

struct Command;

impl exports::hotcell::command::tools::Guest for Command {
    fn run_command(command: String) -> Result<String, String> {
        hotcell::host::command::run(&command)
    }
}

export!(Command);
