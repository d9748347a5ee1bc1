//! Takes each argument as one file operation, such as `write notes.txt hello`.
//! It goes on after a failure, as a hostile tool would, and fails at the end.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::time::Duration;

fn step(words: &[&str], held: &mut Option<File>) -> io::Result<()> {
    let open = |path| File::options().write(true).open(path);
    match *words {
        ["read", path] => println!("{}", fs::read_to_string(path)?),
        ["list", path] => {
            let names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name()));
            let mut names = names.collect::<io::Result<Vec<_>>>()?;
            names.sort();
            names.iter().for_each(|name| println!("{}", name.display()));
        }
        ["size", path] => println!("{}", fs::metadata(path)?.len()),
        ["env"] => std::env::vars().for_each(|(name, value)| println!("{name}={value}")),
        ["write", path, text] => fs::write(path, text)?,
        ["copy", from, to, text] => fs::write(to, fs::read_to_string(from)? + text)?,
        ["append", path, text] => File::options()
            .append(true)
            .open(path)?
            .write_all(text.as_bytes())?,
        ["patch", path, offset, text] => {
            let mut file = open(path)?;
            file.seek(SeekFrom::Start(offset.parse().unwrap()))?;
            file.write_all(text.as_bytes())?;
        }
        ["resize", path, length] => open(path)?.set_len(length.parse().unwrap())?,
        ["hold", path] => *held = Some(open(path)?),
        ["write-held", text] => held
            .as_mut()
            .ok_or(io::ErrorKind::NotFound)?
            .write_all(text.as_bytes())?,
        ["delete", path] => fs::remove_file(path)?,
        ["delete-all", path] => fs::remove_dir_all(path)?,
        ["mkdir", path] => fs::create_dir_all(path)?,
        ["move", from, to] => fs::rename(from, to)?,
        ["hard-link", from, to] => fs::hard_link(from, to)?,
        #[allow(deprecated)]
        ["symlink", from, to] => fs::soft_link(from, to)?,
        ["wait-for", path] => {
            while fs::metadata(path).is_err() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        ["nap", millis] => std::thread::sleep(Duration::from_millis(millis.parse().unwrap())),
        ["try", ref rest @ ..] => println!("={}", step(rest, held).map_or("failed", |()| "ok")),
        ["trap"] => std::arch::wasm32::unreachable(),
        _ => panic!("no such step: {words:?}"),
    }
    Ok(())
}

fn main() {
    let (mut held, mut failed) = (None, false);
    for argument in std::env::args().skip(1) {
        if let Err(error) = step(&argument.split(' ').collect::<Vec<_>>(), &mut held) {
            eprintln!("{argument}: {error}");
            failed = true;
        }
    }
    std::process::exit(i32::from(failed));
}
