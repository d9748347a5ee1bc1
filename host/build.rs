//! Builds the built-in components and embeds them, with the WIT and the prompts.

use std::env;
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TARGET: &str = "wasm32-wasip2";
const INTERPRETERS: [&str; 2] = ["shell", "javascript"];
const PARSERS: [&str; 2] = ["documents", "images"];

fn main() {
    if let Err(error) = embed() {
        println!("cargo::error={error}");
    }
}

fn embed() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let names = guest_names(&root)?;
    let folder = match prebuilt_guests(&root) {
        Some(folder) => folder,
        None => build_guests(&root, &out, &names)?,
    };

    // The benchmark runs a built-in under bare wasmtime.
    println!("cargo::rustc-env=HOTCELL_GUESTS={}", folder.display());

    let mut code = String::from("pub static GUESTS: &[Guest] = &[\n");
    for name in &names {
        let file = folder.join(format!("{}.wasm", name.replace('-', "_")));
        let bytes = fs::read(&file).map_err(|error| format!("{}: {error}", file.display()))?;
        let sha256 = format!("{:x}", Sha256::digest(bytes));
        writeln!(
            code,
            "Guest {{ name: {name:?}, sha256: {sha256:?}, wasm: include_bytes!({file:?}) }},"
        )?;
    }
    code.push_str("];\n");
    code += &text_table("WIT", &root.join("wit"), "wit")?;
    code += &text_table("PROMPTS", &root.join("prompts"), "md")?;
    Ok(fs::write(out.join("embedded.rs"), code)?)
}

/// One guest for each world in wit/tools, the bridge and the parsers. Python is built by `hotcell setup python`.
fn guest_names(root: &Path) -> Result<Vec<String>> {
    let with_interpreters = env::var_os("CARGO_FEATURE_INTERPRETERS").is_some();
    let with_parsers = env::var_os("CARGO_FEATURE_DOCUMENTS").is_some();
    Ok(files_under(&root.join("wit/tools"))?
        .iter()
        .filter_map(|file| Some(file.file_stem()?.to_str()?.to_owned()))
        .filter(|name| name != "python")
        .filter(|name| with_interpreters || !INTERPRETERS.contains(&name.as_str()))
        .chain(["bridge".to_owned()])
        .chain(
            PARSERS
                .map(String::from)
                .into_iter()
                .filter(|_| with_parsers),
        )
        .collect())
}

/// `cargo package` leaves out the guests' source, so the packaged crate carries them built.
fn prebuilt_guests(root: &Path) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed=HOTCELL_PREBUILT_GUESTS");
    let folder = env::var_os("HOTCELL_PREBUILT_GUESTS")
        .map(PathBuf::from)
        .or_else(|| Some(root.join("prebuilt")).filter(|folder| folder.is_dir()))?;
    println!("cargo::rerun-if-changed={}", folder.display());
    Some(folder)
}

fn build_guests(root: &Path, out: &Path, names: &[String]) -> Result<PathBuf> {
    require_wasm_target()?;
    let source = root.join("guest-tools");
    for entry in fs::read_dir(&source)? {
        let path = entry?.path();
        if !path.ends_with("target") && !path.ends_with("examples") {
            println!("cargo::rerun-if-changed={}", path.display());
        }
    }
    // OUT_DIR is BUILD/PROFILE/build/PACKAGE/out. Under BUILD, every profile and clippy share one build.
    let target_dir = out.ancestors().nth(4).unwrap_or(out).join("guests");
    let status = Command::new(env::var("CARGO")?)
        .current_dir(&source)
        .args(["build", "--release", "--locked", "--target", TARGET])
        .args(names.iter().map(|name| format!("--package=guest-{name}")))
        .env("CARGO_TARGET_DIR", &target_dir)
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CLIPPY_ARGS")
        .status()?;
    if !status.success() {
        return Err("the built-in tools in guest-tools/ did not build".into());
    }
    Ok(target_dir.join(TARGET).join("release"))
}

fn require_wasm_target() -> Result<()> {
    let output = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    if Path::new(String::from_utf8(output.stdout)?.trim()).is_dir() {
        return Ok(());
    }
    Err(format!("hotcell's tools need the {TARGET} target. Run: rustup target add {TARGET}").into())
}

fn text_table(name: &str, folder: &Path, extension: &str) -> Result<String> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut code = format!("pub static {name}: &[(&str, &str)] = &[\n");
    for file in files_under(folder)? {
        if file.extension().is_some_and(|found| found == extension) {
            let key = file.strip_prefix(folder)?;
            writeln!(code, "({key:?}, include_str!({file:?})),")?;
        }
    }
    Ok(code + "];\n")
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    // Git keeps no empty folder.
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_under(&path)?);
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
