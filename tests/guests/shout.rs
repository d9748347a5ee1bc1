//! Upper-cases stdin, names its arguments on stderr, and fails if one of them is `fail`.

use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().collect();
    print!(
        "{}",
        std::io::read_to_string(std::io::stdin())
            .unwrap()
            .to_uppercase()
    );
    eprint!("{}", args.join("|"));
    ExitCode::from(u8::from(args.iter().any(|arg| arg == "fail")))
}
