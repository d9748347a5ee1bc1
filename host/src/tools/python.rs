//! The Python runtime. Cargo cannot build it, so componentize-py does, from embedded source into the cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::config::{Home, write_atomically};
use crate::trusted::embedded::WIT;
use crate::trusted::sandbox::{Code, Source};

pub const HOW_TO_GET: &str =
    "run_python is not set up. `hotcell setup python` builds it; that needs Python 3 and PyPI.";

macro_rules! sources {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../guest-tools/python/", $name)))),*]
    };
}

const SOURCES: &[(&str, &str)] = sources![
    "hotcell_packages.py",
    "hotcell_runner.py",
    "hotcell_stdlib.py",
    "hotcell_wasi.py",
    "requirements.txt"
];
const COMPONENT: &str = "python.wasm";
/// This file is written last, so a build that was cut short is never found.
const DIGEST: &str = "python.sha256";

/// The runtime, if it has been built from this version's source.
pub fn find(home: &Home) -> Option<Code> {
    let folder = folder(home);
    let sha256 = fs::read_to_string(folder.join(DIGEST)).ok()?;
    let component = Some(folder.join(COMPONENT)).filter(|path| path.is_file())?;
    Some(Code {
        sha256,
        source: Source::File(component),
    })
}

/// Builds the runtime, unless a sound one is there. Blocks for some tens of seconds.
pub fn build(home: &Home, progress: &dyn Fn(&str)) -> Result<Code> {
    let folder = folder(home);
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    let component = folder.join(COMPONENT);
    if let Some(code) = find(home)
        && code.sha256 == digest(&component)?
    {
        return Ok(code);
    }

    let work = tempfile::tempdir_in(&folder)?;
    componentize(work.path(), progress)?;
    fs::rename(work.path().join(COMPONENT), &component)?;
    write_atomically(&folder.join(DIGEST), digest(&component)?.as_bytes())?;
    find(home).context("the Python runtime vanished from the cache")
}

fn componentize(work: &Path, progress: &dyn Fn(&str)) -> Result<()> {
    for (name, text) in SOURCES {
        write_atomically(&work.join("source").join(name), text.as_bytes())?;
    }
    for (name, text) in WIT {
        write_atomically(&work.join("wit").join(name), text.as_bytes())?;
    }
    let venv = work.join("venv");
    let run = |program: &Path, arguments: &str| -> Result<()> {
        let output = Command::new(program)
            .args(arguments.split_whitespace())
            // Python never runs in the workspace, where it could import a file that a tool wrote.
            .current_dir(work)
            .env("VIRTUAL_ENV", &venv)
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(
            output.status.success(),
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    };

    progress("Downloading componentize-py");
    run(Path::new("python3"), "-I -m venv venv").context(
        "the Python runtime is built with Python 3.9 or later and its venv module; \
         install them (on Debian, python3-venv) and try again",
    )?;
    run(
        &venv.join("bin/python"),
        "-I -m pip install --quiet --only-binary :all: --no-deps -r source/requirements.txt",
    )
    .context("cannot install componentize-py from PyPI")?;

    progress("Building the Python runtime");
    let arguments = format!(
        "-d wit/wasi -d wit/tools/python.wit -w hotcell:python/python \
         componentize hotcell_runner -p source -o {COMPONENT}"
    );
    run(&venv.join("bin/componentize-py"), &arguments)
        .context("componentize-py could not build the Python runtime")
}

/// The folder is named after a hash of the source, so that versions of hotcell can share a cache.
fn folder(home: &Home) -> PathBuf {
    let world = WIT.iter().filter(|(name, _)| *name == "tools/python.wit");
    let mut hasher = Sha256::new();
    for (_, text) in SOURCES.iter().chain(world) {
        hasher.update(text);
    }
    let name = hex::encode(&hasher.finalize()[..8]);
    home.cache.join("python").join(name)
}

fn digest(file: &Path) -> Result<String> {
    let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(hex::encode(Sha256::digest(bytes)))
}
