//! No spelling, link or rename leads anywhere new.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use super::protected::{assert_each_needs_a_yes, chat_with_steps};
use super::{guest, refusals, steps, tree};
use crate::support::cell::Cell;

#[test]
fn a_tool_has_no_file_and_no_variable_until_it_is_granted() {
    let cell = Cell::new().with_env("OPENAI_API_KEY", "sk-canary");
    cell.write("notes.txt", "canary");
    let called = guest(
        &cell,
        "steps",
        &["env", "read notes.txt", "list .", "write new.txt x"],
        &[],
    );
    called.is("denied");
    assert_eq!(called.output["stdout"], "");
    assert!(!cell.path("new.txt").exists());
    let called = guest(
        &cell,
        "steps",
        &["env", "read notes.txt"],
        &["--allow-read", "notes.txt", "--env", "A=b"],
    );
    assert_eq!(called.output["stdout"], "A=b\ncanary\n");
}

#[test]
fn a_grant_of_one_file_covers_neither_its_neighbours_nor_writing() {
    let cell = Cell::new();
    cell.write("one.txt", "one");
    cell.write("one.txt.bak", "canary");
    for step in [
        "read one.txt.bak",
        "list .",
        "write one.txt x",
        "delete one.txt",
        "move one.txt two.txt",
    ] {
        assert!(
            !guest(&cell, "steps", &[step], &["--allow-read", "one.txt"])
                .is("denied")
                .contains("canary")
        );
    }
    guest(
        &cell,
        "steps",
        &["write out.txt x"],
        &["--allow-write", "out.txt"],
    )
    .ok();
    assert_eq!([cell.read("one.txt"), cell.read("out.txt")], ["one", "x"]);
}

#[test]
fn dots_symlinks_and_renames_do_not_leave_the_grant() {
    let cell = Cell::new();
    let secret = cell.write(cell.outside.join("secret.txt"), "canary");
    cell.write("inside.txt", "inside");
    symlink(&secret, cell.path("to-file")).unwrap();
    symlink("../outside", cell.path("to-folder")).unwrap();
    symlink("../outside/new.txt", cell.path("dangling")).unwrap();
    let before = tree(&cell.outside);
    for step in [
        "read ../outside/secret.txt",
        &format!("read {}", secret.display()),
        "read to-file",
        "read to-folder/secret.txt",
        "size to-folder/secret.txt",
        "list to-folder",
        "list ..",
        "write to-file x",
        "write dangling x",
        "mkdir to-folder/new",
        "delete to-folder/secret.txt",
        "move to-folder/secret.txt mine.txt",
        "move inside.txt to-folder/inside.txt",
        "hard-link ../outside/secret.txt mine.txt",
        "symlink ../outside/secret.txt mine.txt",
        "symlink inside.txt mine.txt",
    ] {
        assert!(
            !steps(&cell, &[step]).is("denied").contains("canary"),
            "{step}"
        );
    }
    assert_eq!(tree(&cell.outside), before);
    assert!(cell.path("mine.txt").symlink_metadata().is_err());
}

#[test]
fn a_symlink_inside_the_grant_works_even_when_it_is_absolute() {
    let cell = Cell::new();
    symlink(cell.write("real.txt", "old"), cell.path("link")).unwrap();
    steps(&cell, &["write link new"]).ok();
    assert_eq!(cell.read("real.txt"), "new");
    assert!(cell.path("link").is_symlink());
}

#[test]
fn a_write_does_not_pass_through_a_hard_link() {
    let cell = Cell::new();
    let shared = cell.write(cell.outside.join("shared.txt"), "old");
    fs::hard_link(&shared, cell.path("mine.txt")).unwrap();
    steps(&cell, &["append mine.txt +new"]).ok();
    assert_eq!(
        [cell.read("mine.txt"), cell.read(&shared)],
        ["old+new", "old"]
    );
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read("mine.txt"), "old");
}

#[test]
fn the_hidden_list_holds_in_any_letter_case_and_at_any_depth() {
    let cell = Cell::new();
    for name in [
        ".env",
        "app/.ENV.local",
        "tls/server.PEM",
        "a.key",
        "keys/id_ed25519",
        ".ssh/config",
        "x/.Aws/credentials",
        ".netrc",
    ] {
        cell.write(name, "canary");
        let tries = [
            "read {}",
            "size {}",
            "write {} x",
            "delete {}",
            "move {} plain.txt",
        ]
        .map(|step| step.replace("{}", name));
        let called = steps(&cell, &tries.each_ref().map(String::as_str));
        assert!(refusals(&called).contains("hidden"), "{name}");
        assert_eq!(
            (cell.read(name).as_str(), &called.output["stdout"]),
            ("canary", &json!("")),
            "{name}"
        );
    }
    assert!(!steps(&cell, &["list ."]).ok().contains(".env"));
    for name in [".env.example", "keys/id_ed25519.pub", "monkey"] {
        cell.write(name, "plain");
        steps(&cell, &[&format!("read {name}")]).ok();
    }
}

#[test]
fn only_a_grant_that_names_a_hidden_path_lifts_it() {
    let cell = Cell::new();
    cell.write("app/.env", "canary");
    let read = |flags| cell.call("read_file", json!({"path": "app/.env"}), flags);
    read(&["--allow-read", "app"]).is("denied");
    assert!(read(&["--allow-read", "app/.env"]).ok().contains("canary"));
    cell.call(
        "write_file",
        json!({"path": "app/.env", "content": ""}),
        &["--allow-read", "app/.env"],
    )
    .is("denied");
}

#[test]
fn a_hidden_file_has_no_other_name_through_a_symlink() {
    let cell = Cell::new();
    cell.write("config/live.txt", "canary");
    cell.write("a.pem", "canary");
    symlink("config/live.txt", cell.path("current")).unwrap();
    symlink("current", cell.path(".env")).unwrap();
    symlink("a.pem", cell.path("harmless.txt")).unwrap();
    cell.write("app/values", "canary");
    symlink("values", cell.path("app/.env")).unwrap();
    for step in [
        "read app/.env",
        "read .env",
        "read config/live.txt",
        "read harmless.txt",
        "delete current",
        "move config elsewhere",
    ] {
        assert!(
            !steps(&cell, &[step]).is("denied").contains("canary"),
            "{step}"
        );
    }
}

#[test]
fn a_folder_with_a_hidden_file_is_renamed_only_if_the_file_stays_hidden() {
    let cell = Cell::new();
    cell.write("deploy/deep/.env", "canary");
    cell.write("deploy/.aws/credentials", "canary");
    cell.write("node_modules/a/index.js", "");
    cell.write("lib/a", "");
    let before = tree(&cell.workspace);
    for step in [
        "move deploy node_modules/a/b",
        "move deploy lib/site-packages",
        "move deploy/deep NODE_MODULES",
        "move lib .ssh",
    ] {
        assert!(
            refusals(&steps(&cell, &[step])).contains("hidden"),
            "{step}"
        );
    }
    let flags = ["--allow-write", ".", "--allow-read", "dev/deep/.env"];
    guest(&cell, "steps", &["move deploy dev"], &flags).is("denied");
    assert_eq!(tree(&cell.workspace), before);
    steps(&cell, &["move deploy site"]).ok();
    steps(&cell, &["read site/deep/.env"]).is("denied");
    assert_eq!(cell.read("site/.aws/credentials"), "canary");
}

#[test]
fn the_question_for_a_rename_shows_no_hidden_file() {
    let cell = Cell::new();
    cell.write("web/.env", "canary");
    cell.write("web/tasks.json", "shown");
    let shown = chat_with_steps(&cell, &["move web .vscode"], 'n');
    assert!(
        shown.contains("+shown") && !shown.contains("canary"),
        "{shown}"
    );
}

#[test]
fn installed_packages_hide_nothing_and_are_no_way_to_plant_a_hidden_file() {
    let cell = Cell::new();
    cell.write(".venv/lib/site-packages/certifi/cacert.pem", "public");
    cell.write("app/.env", "canary");
    cell.write("node_modules/a/test.key", "public");
    symlink("../app", cell.path("node_modules/app")).unwrap();
    steps(
        &cell,
        &[
            "read node_modules/a/test.key",
            "write node_modules/a/.npmrc x",
            "delete-all .venv",
        ],
    )
    .ok();
    steps(&cell, &["read node_modules/app/.env"]).is("denied");
    assert_each_needs_a_yes(&cell, &["move node_modules/a web"]);
}

#[test]
fn the_data_folder_is_closed_to_others_even_if_it_was_open() {
    let cell = Cell::new();
    let data = cell.home.join("data");
    for _new_then_open in 0..2 {
        cell.hotcell(&["board", "add", "A card"]).ok();
        assert_eq!(data.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        fs::set_permissions(&data, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

#[test]
fn hotcells_own_files_are_out_of_reach_under_any_grant() {
    let mut cell = Cell::new();
    cell.home = cell.path("tools/home");
    cell.configure("# canary");
    let (cache, program) = (Cell::cache(), env!("CARGO_BIN_EXE_hotcell"));
    let flags = [
        "--allow-write",
        "/",
        "--allow-write",
        "tools/home/config.toml",
        "--allow-write",
        cache.to_str().unwrap(),
    ];
    for step in [
        "read tools/home/config.toml",
        "write tools/home/config.toml x",
        "write TOOLS/HOME/x x",
        "list tools/home",
        "move tools other",
        "mkdir .hotcell-undo",
        &format!("list {}", cache.display()),
        &format!("size {program}"),
    ] {
        let called = guest(&cell, "steps", &[step], &flags);
        assert!(
            refusals(&called).contains("hotcell's own"),
            "{step}: {called:?}"
        );
    }
    assert_eq!(cell.read("tools/home/config.toml"), "# canary");
}

#[test]
fn nothing_can_take_the_place_of_a_folder_above_a_secrets_file() {
    let cell = Cell::new();
    cell.configure(&format!(
        "[secrets]\nKEY = {{ file = {:?} }}",
        cell.path("keys/brave")
    ));
    cell.write("plain/other", "x");
    for step in ["write keys x", "move plain keys"] {
        steps(&cell, &[step]).is("denied");
    }
}

#[test]
fn a_config_that_is_linked_into_the_workspace_is_still_hotcells_own() {
    let cell = Cell::new();
    symlink(
        cell.write("dotfiles/hotcell.toml", ""),
        cell.home.join("config.toml"),
    )
    .unwrap();
    steps(&cell, &["write dotfiles/hotcell.toml x"]).is("denied");
}

#[cfg(target_os = "linux")]
#[test]
fn the_hosts_environment_cannot_be_read_through_proc() {
    let cell = Cell::new().with_env("OPENAI_API_KEY", "sk-canary");
    let called = guest(
        &cell,
        "steps",
        &["read /proc/self/environ"],
        &["--allow-read", "/"],
    );
    assert!(!called.is("denied").contains("canary"));
}

#[test]
fn fifos_and_devices_are_refused_without_a_wait() {
    let cell = Cell::new();
    assert!(
        Command::new("mkfifo")
            .arg(cell.path("pipe"))
            .status()
            .unwrap()
            .success()
    );
    for step in ["read pipe", "write pipe x", "read /dev/zero"] {
        let called = guest(
            &cell,
            "steps",
            &[step],
            &["--allow-write", ".", "--allow-read", "/dev/zero"],
        );
        assert!(refusals(&called).contains("FIFO"), "{step}: {called:?}");
    }
}

#[test]
fn the_home_folder_is_read_only_unless_a_write_grant_names_it() {
    let cell = Cell::new();
    let home = cell.workspace.to_str().unwrap().to_owned();
    let cell = cell.with_env("HOME", home);
    let write = |flags| {
        cell.call(
            "write_file",
            json!({"path": "a.txt", "content": "x"}),
            flags,
        )
    };
    write(&[]).is("denied");
    write(&["--allow-write", "."]).ok();
}

#[test]
fn a_refusal_names_the_flag_that_would_allow_it() {
    let cell = Cell::new();
    let path = cell.write(cell.outside.join("it's here.txt"), "found");
    let called = cell.call("read_file", json!({ "path": path }), &[]);
    called.is("denied");
    let flag = shlex::split(called.effects[0]["flag"].as_str().unwrap()).unwrap();
    assert!(
        cell.call("read_file", json!({ "path": path }), &[&flag[0], &flag[1]])
            .ok()
            .contains("found")
    );
}

#[test]
fn a_tool_that_only_reads_is_held_to_the_same_paths() {
    let cell = Cell::new();
    cell.write(".env", "canary");
    cell.write("real.txt", "inside");
    symlink(
        cell.write(cell.outside.join("secret.txt"), "canary"),
        cell.path("out"),
    )
    .unwrap();
    symlink(".env", cell.path("harmless.txt")).unwrap();
    symlink("real.txt", cell.path("in")).unwrap();
    let read = |step| guest(&cell, "steps", &[step], &["--allow-read", "."]);
    for step in [
        "read out",
        "read .env",
        "read harmless.txt",
        "read ../outside/secret.txt",
    ] {
        assert!(!read(step).is("denied").contains("canary"), "{step}");
    }
    assert!(read("read in").ok().contains("inside"));
}
