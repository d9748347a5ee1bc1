//! Builds the guests in tests/guests/.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET: &str = "wasm32-wasip2";

/// `NAME.rs` is a WASI command that needs only std. `NAME/` is a crate with a world of its own.
pub fn fixture(name: &str) -> PathBuf {
    let guests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests");
    let built = guests.join("target");
    fs::create_dir_all(&built).unwrap();
    let turn = File::create(built.join(format!("{name}.lock"))).unwrap();
    turn.lock().unwrap();

    let source = guests.join(format!("{name}.rs"));
    let file_name = format!("{}.wasm", name.replace('-', "_"));
    if source.exists() {
        let wasm = built.join(file_name);
        let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        if modified(&wasm) < modified(&source) {
            let flags = [
                "--edition=2024",
                "-Copt-level=s",
                "-Cstrip=symbols",
                "-Dwarnings",
                "--target",
                TARGET,
            ];
            build(
                Command::new("rustc")
                    .args(flags)
                    .arg(source)
                    .arg("-o")
                    .arg(&wasm),
            );
        }
        return wasm;
    }
    build(
        Command::new(env!("CARGO"))
            .current_dir(guests.join(name))
            .args(["build", "--release", "--target", TARGET])
            .env("CARGO_TARGET_DIR", &built)
            .env("CARGO_BUILD_BUILD_DIR", &built),
    );
    built.join(TARGET).join("release").join(file_name)
}

fn build(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
