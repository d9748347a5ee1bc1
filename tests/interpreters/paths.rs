//! Links, trailing slashes and `rm` in the shell. Each expected text is what bash and the GNU tools give.

use std::os::unix::fs::symlink;

use super::Runtime::Shell;
use super::assert_has;
use crate::support::cell::Cell;

fn tree() -> Cell {
    let cell = Cell::new();
    cell.write("file", "text\n");
    cell.write("dir/dir", "inner\n");
    for (target, name) in [("dir", "to-dir"), ("file", "to-file"), ("none", "broken")] {
        symlink(target, cell.path(name)).unwrap();
    }
    cell
}

#[track_caller]
fn assert_each_prints(cases: &[(&str, &str)]) {
    for (code, wanted) in cases {
        let printed = Shell.run(&tree(), code).ok();
        assert_eq!(printed, format!("{wanted}exit status 0"), "{code}");
    }
}

#[test]
fn a_link_is_told_from_what_it_leads_to() {
    assert_each_prints(&[
        (
            "rm to-dir broken; ls . dir",
            ".:\ndir\nfile\nto-file\n\ndir:\ndir\n",
        ),
        ("rm -r to-dir to-file; cat dir/dir file", "inner\ntext\n"),
        (
            "[ -L to-dir -a -d to-dir -a ! -L dir ] && [[ -L broken && ! -e broken ]]",
            "",
        ),
        ("find to-dir to-file -type l", "to-dir\nto-file\n"),
        (
            "echo new > to-file; cat file to-dir/dir; readlink to-file",
            "new\ninner\nfile\n",
        ),
    ]);
}

#[test]
fn a_trailing_slash_follows_a_link_and_leaves_a_folders_content_alone() {
    assert_each_prints(&[
        ("find to-dir/ dir/ -type f", "to-dir/dir\ndir/dir\n"),
        ("cp -r to-dir/ copy; cat copy/dir", "inner\n"),
        (
            "[ -e dir/ -a ! -e file/ -a ! -f file/ -a ! -L to-dir/ ]",
            "",
        ),
        ("echo dir/ >> file; grep -r dir/ .", "./file:dir/\n"),
        ("mv dir/dir dir/x; mv dir/ new/; ls new/", "x\n"),
        ("ls out/ 2> /dev/null || echo made > out; cat out", "made\n"),
        ("rm -f file/ ''; cat file", "text\n"),
    ]);
}

#[test]
fn a_trailing_slash_never_names_a_file() {
    let cell = tree();
    let commands = [
        "rm file/",
        "rm -rf to-dir/",
        "mv file/ new",
        "mv to-dir/ new",
        "cp file/ new",
        "cp dir/dir file/",
        "cat file/",
        "ls to-file/",
        "head file/.",
        "grep text file/",
        "sed -i s/text/lost/ file/",
        "touch new/",
        "echo lost | tee file/",
        "echo lost > file/",
    ];
    for code in commands {
        assert_has(&Shell.run(&cell, code).is("error"), "[stderr]");
    }
    assert_eq!(
        cell.read("file") + &cell.read("to-dir/dir"),
        "text\ninner\n"
    );
    assert!(!cell.path("new").exists());
}

#[test]
fn rg_obeys_the_workspaces_ignore_files_and_is_refused_none_above_it() {
    let cell = tree();
    cell.write(".ignore", "skipped\n");
    cell.write("dir/skipped", "inner\n");
    let granted = cell.write(cell.outside.join("far"), "inner\n");
    let outside = cell.outside.to_str().unwrap();
    let code = format!("cd dir; rg -l inner | cat; rg -l inner {outside}");
    let called = Shell.run_with(&cell, &code, &["--allow-read", outside]);
    let wanted = format!("dir\n{}\nexit status 0", granted.display());
    assert_eq!((called.ok(), called.stderr), (wanted, String::new()));
}

#[test]
fn rm_lists_what_it_removes_and_hides_no_failure() {
    assert_each_prints(&[
        (
            "rm -rv dir/",
            "removed 'dir/dir'\nremoved directory 'dir/'\n",
        ),
        ("mkdir empty; rm -d empty; rm -f empty; rm -f", ""),
    ]);
    let cell = tree();
    for (code, cause) in [
        ("cd dir; rm -rf .", "refusing to remove '.'"),
        ("rm -f dir", "Is a directory"),
        ("rm -d dir", "not empty"),
    ] {
        assert_has(&Shell.run(&cell, code).is("error"), cause);
    }
    let code = "rm -f file 2> /dev/null || echo failed";
    assert_has(
        &Shell.run_with(&cell, code, &["--read-only"]).text,
        "failed",
    );
    assert_eq!(cell.read("file") + &cell.read("dir/dir"), "text\ninner\n");
}
