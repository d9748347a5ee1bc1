fn main() -> std::process::ExitCode {
    hotcell::run_command_line()
}
