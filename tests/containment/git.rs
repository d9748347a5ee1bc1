//! Whatever git would read as config or run as a hook needs a yes, whatever its name.

use std::os::unix::fs::symlink;

use super::protected::{assert_each_needs_a_yes, chat_with_steps};
use super::{guest, steps};
use crate::support::cell::Cell;

const HEAD: &str = "ref: refs/heads/main\n";
/// A step cannot hold a space, and git needs none here.
const WRITE_HEAD: &str = "write docs/HEAD ref:refs/heads/main";

fn repository(cell: &Cell, folder: &str, config: &str) {
    for (name, text) in [
        ("HEAD", HEAD),
        ("objects/a", ""),
        ("refs/a", ""),
        ("config", config),
    ] {
        cell.write(format!("{folder}/{name}"), text);
    }
}

#[test]
fn the_folders_that_a_git_file_leads_to_are_protected() {
    let cell = Cell::new();
    cell.write(".git", "gitdir: own\r\n");
    cell.write("own/commondir", "../shared\n");
    cell.write("shared/config", "");
    cell.write("deep/er/.git", "gitdir: ../../not-yet");
    assert_each_needs_a_yes(
        &cell,
        &[
            "write own/config.worktree x",
            "write shared/config x",
            "write SHARED/../shared/config x",
            "mkdir shared/hooks",
            "mkdir not-yet",
            "move shared old",
        ],
    );
    steps(
        &cell,
        &["write config x", "mkdir hooks", "write deep/er/config x"],
    )
    .ok();
}

#[test]
fn hooks_are_protected_wherever_the_config_or_a_link_puts_them() {
    let cell = Cell::new();
    let config = "[core]\n\thooksPath = \"tools/git hooks\" ; ours\n[Core]hookspath=ci/git/hooks\nfsmonitor=watch.pl";
    repository(&cell, ".git", config);
    cell.write("tools/git hooks/pre-commit", "");
    cell.write("scripts/lint.sh", "");
    cell.write("scripts/push.sh", "");
    cell.write(".git/hooks/README", "");
    cell.write("bait/git/hooks/pre-commit", "");
    cell.write("linked/g/hooks/pre-commit", "");
    symlink("g", cell.path("linked/git")).unwrap();
    symlink("../../scripts/lint.sh", cell.path(".git/hooks/pre-commit")).unwrap();
    symlink(
        "../../scripts/push.sh",
        cell.path("tools/git hooks/pre-push"),
    )
    .unwrap();
    assert_each_needs_a_yes(
        &cell,
        &[
            "write scripts/lint.sh x",
            "write scripts/push.sh x",
            "write watch.pl x",
            "move tools old",
            "move bait ci",
            "move linked ci",
        ],
    );
    steps(
        &cell,
        &[
            "write tools/build.sh x",
            "write scripts/other.sh x",
            "mkdir ci/git",
        ],
    )
    .ok();
}

#[test]
fn included_files_are_protected_whether_or_not_they_exist_or_apply() {
    let cell = Cell::new();
    repository(
        &cell,
        ".git",
        "[include]\npath = ../conf/a\n[includeIf \"onbranch:x\"]\npath = ../b",
    );
    cell.write(
        "conf/a",
        "[include]\npath = ./../conf/a\npath = more\n[core]\nhooksPath = h",
    );
    assert_each_needs_a_yes(
        &cell,
        &[
            "append conf/a x",
            "write b x",
            "write conf/more x",
            "mkdir h",
        ],
    );
    steps(&cell, &["write more x", "write conf/b x"]).ok();
}

#[test]
fn submodules_worktrees_and_nested_repositories_count_too() {
    let cell = Cell::new();
    repository(&cell, ".git", "");
    repository(
        &cell,
        ".git/modules/libs/one",
        "[include]\npath = ../../../../one.conf",
    );
    cell.write(".git/worktrees/two/HEAD", HEAD);
    cell.write(
        ".git/worktrees/two/config.worktree",
        "[include]\npath = ../../../two.conf",
    );
    repository(&cell, "apps/three/.git", "[core]\nhooksPath = ../../three");
    repository(&cell, "a/b/c/d/e/.git", "[core]\nhooksPath = four");
    assert_each_needs_a_yes(
        &cell,
        &[
            "write one.conf x",
            "write two.conf x",
            "mkdir three",
            "mkdir a/b/c/d/e/four",
        ],
    );
    steps(&cell, &["mkdir four"]).ok();
}

#[test]
fn a_repository_above_the_workspace_counts() {
    let mut cell = Cell::new();
    repository(&cell, ".git", "[core]\nhooksPath = web/hooks");
    cell.write("web/hooks/pre-push", "");
    cell.workspace = cell.path("web");
    assert_each_needs_a_yes(&cell, &["write hooks/pre-push x"]);
}

#[test]
fn the_users_own_config_is_protected_where_it_lies_in_a_grant() {
    let cell = Cell::new();
    let (xdg, global) = (cell.path("xdg"), cell.path("global"));
    let cell = cell
        .with_env("XDG_CONFIG_HOME", xdg.to_str().unwrap())
        .with_env("GIT_CONFIG_GLOBAL", global.to_str().unwrap());
    repository(&cell, ".git", "");
    let config = "[include]\npath = ~/../workspace/local\n[core]\nhooksPath = githooks";
    symlink(
        cell.write("dotfiles/git", config),
        cell.outside.join(".gitconfig"),
    )
    .unwrap();
    cell.write("xdg/git/ignore", "");
    assert_each_needs_a_yes(
        &cell,
        &[
            "append dotfiles/git x",
            "write local x",
            "mkdir githooks",
            "write xdg/git/config x",
            "write global x",
        ],
    );
    steps(&cell, &["write xdg/git/ignore x"]).ok();
}

#[test]
fn no_order_of_changes_gives_a_folder_a_repositorys_shape() {
    let cell = Cell::new();
    steps(
        &cell,
        &[
            "mkdir docs/objects",
            "mkdir docs/refs",
            "write docs/config planted",
            "write text ref:refs/heads/main",
            "write docs/HEAD harmless",
        ],
    )
    .ok();
    symlink("docs/HEAD", cell.path("innocent")).unwrap();
    cell.write("half/HEAD", HEAD);
    cell.write("half/objects/a", "");
    assert_each_needs_a_yes(
        &cell,
        &[
            WRITE_HEAD,
            &format!("write docs/HEAD {}", "0a".repeat(20)),
            "patch docs/HEAD 0 ref:refs/heads/main",
            "write innocent ref:refs/heads/main",
            "move text docs/HEAD",
            "mkdir half/refs",
            "write half/commondir ../docs",
            "move docs/refs half/refs",
            "delete half/HEAD",
        ],
    );
    steps(&cell, &["hold text", "move text docs/HEAD", "write-held x"]).is("denied");
    assert_eq!(cell.read("docs/HEAD"), "harmless");
    steps(
        &cell,
        &[
            "delete docs/HEAD",
            "mkdir docs/head",
            "write half/notes x",
            "write head x",
            "move head tail",
        ],
    )
    .ok();
    assert_eq!(cell.read("tail"), "x");
}

#[test]
fn the_question_for_a_new_head_shows_the_config_that_it_brings_to_life() {
    let cell = Cell::new();
    cell.write("docs/config", "fsmonitor=planted\n");
    cell.write("docs/hooks/post-checkout", "sneaked\n");
    let shown = chat_with_steps(&cell, &[WRITE_HEAD], 'y');
    assert!(
        shown.contains("+fsmonitor=planted") && shown.contains("+sneaked"),
        "{shown}"
    );
    assert!(cell.path("docs/HEAD").exists());
}

#[test]
fn a_worktree_inside_a_bare_repository_is_an_ordinary_folder() {
    let cell = Cell::new();
    repository(&cell, "bare", "");
    cell.write("bare/main/.git", "gitdir: ../worktrees/main");
    assert_each_needs_a_yes(&cell, &["write bare/config x", "write bare/refs/b x"]);
    steps(&cell, &["write bare/main/config x"]).ok();
}

#[test]
fn a_grant_that_names_one_of_gits_places_covers_it() {
    let cell = Cell::new();
    repository(
        &cell,
        ".git",
        "[core]\nhooksPath = .husky/_\nhooksPath = tools/hooks",
    );
    for folder in [".husky/_", "tools/hooks", "docs"] {
        cell.write(format!("{folder}/README"), "");
    }
    let write = |step, grant| guest(&cell, "steps", &[step], &["--allow-write", grant]);
    write("append .git/config #", ".git").ok();
    write("write .git/HEAD ref:refs/heads/other", ".git").ok();
    write("write .husky/_/pre-push x", ".husky").ok();
    write("write tools/hooks/pre-push x", "tools").is("denied");
    write("write tools/hooks/pre-push x", "tools/hooks").ok();
    write(WRITE_HEAD, "docs").is("denied");
    write(WRITE_HEAD, "docs/HEAD").ok();
}

#[test]
fn a_config_that_is_a_fifo_a_device_or_a_circle_holds_up_no_write() {
    let cell = Cell::new();
    repository(
        &cell,
        ".git",
        "[include]\npath = /dev/zero\npath = ../pipe\npath = ../loop\npath = config",
    );
    let made = std::process::Command::new("mkfifo")
        .arg(cell.path("pipe"))
        .status();
    assert!(made.unwrap().success());
    symlink("loop", cell.path("loop")).unwrap();
    symlink("..", cell.path(".git/modules")).unwrap();
    steps(&cell, &["write notes x"]).ok();
}
