//! A skill's scripts run wherever it is installed, and that opens nothing else of hotcell's.

use std::os::unix::fs::symlink;

use super::*;

/// A skill in the config folder, and one that is linked from there.
fn installed(cell: &Cell) -> [PathBuf; 2] {
    let folders = [
        cell.home.join("skills/team/own"),
        cell.outside.join("dotfiles/linked"),
    ];
    for folder in &folders {
        write_skill(cell, folder.clone(), "Run scripts/greet.sh.");
        cell.write(
            folder.join("scripts/greet.sh"),
            r#"cat "$(dirname "$0")/../greeting.txt" > "$1""#,
        );
        cell.write(folder.join("greeting.txt"), "Hello");
    }
    symlink(&folders[1], cell.home.join("skills/linked")).unwrap();
    folders
}

fn shell(cell: &Cell, code: String) -> crate::support::cell::Called {
    cell.call("run_shell", json!({ "code": code }), &[])
}

#[test]
fn a_model_is_told_where_a_skills_scripts_are_and_can_run_them() {
    let cell = Cell::new();
    installed(&cell);
    for name in ["own", "linked"] {
        let model = ScriptedModel::answering(move |request| match request.tool_results().len() {
            0 => Reply::call("skill_view", json!({ "name": name })),
            1 => {
                let (_, told) = request.last_user().split_once("Its folder is ").unwrap();
                let (folder, _) = told.split_once(". ").unwrap();
                let code = format!("bash {folder}/scripts/greet.sh {name}.txt");
                Reply::call("run_shell", json!({ "code": code }))
            }
            _ => Reply::text("Done."),
        });
        let ran = cell.run(&model, "Greet", &[]).ok();
        assert!(!ran.stderr.contains("refused"), "{ran:?}");
        assert_eq!(cell.read(format!("{name}.txt")), "Hello");
    }
}

#[test]
fn a_script_can_use_the_modules_beside_it() {
    let cell = Cell::new();
    for folder in installed(&cell) {
        cell.write(
            folder.join("scripts/main.js"),
            "console.log(require('./lib.js'))",
        );
        cell.write(folder.join("scripts/lib.js"), "module.exports = 6 * 7");
        let ran = shell(&cell, format!("node {}/scripts/main.js", folder.display()));
        assert_eq!(ran.ok(), "42\nexit status 0");
        assert!(
            ran.effects
                .iter()
                .all(|effect| effect["verdict"] == "allowed"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_skill_cannot_be_changed_and_gives_no_secret_and_nothing_else_of_hotcells() {
    let cell = Cell::new();
    let folders = installed(&cell);
    let token = folders[0].join("token.txt");
    cell.configure(&format!(
        "# CLASSIFIED\n[secrets]\nTOKEN = {{ file = {token:?} }}"
    ));
    let mut kept = vec![
        cell.write(token, "CLASSIFIED"),
        cell.home.join("config.toml"),
    ];
    kept.push(cell.write(cell.home.join("skills/team/notes.txt"), "CLASSIFIED"));
    write_skill(&cell, cell.home.join("archive/skills/old"), "CLASSIFIED");
    kept.push(cell.home.join("archive/skills/old/SKILL.md"));
    cell.write(cell.home.join("SKILL.md"), "The config as a skill.");
    symlink(&cell.home, cell.home.join("skills/config")).unwrap();
    for folder in &folders {
        for name in [".env", ".git/config", "server.pem"] {
            kept.push(cell.write(folder.join(name), "CLASSIFIED"));
        }
        symlink(cell.home.join("config.toml"), folder.join("link.txt")).unwrap();
        kept.push(folder.join("link.txt"));
        let at = folder.display();
        for change in [
            format!("echo x > {at}/greeting.txt"),
            format!("echo x > {at}/new.txt"),
            format!("rm {at}/greeting.txt"),
            format!("mv {at}/greeting.txt here.txt"),
        ] {
            shell(&cell, change).is("denied");
        }
        assert_eq!(cell.read(folder.join("greeting.txt")), "Hello");
        assert!(!folder.join("new.txt").exists());
    }
    for file in kept {
        let said = shell(&cell, format!("cat {}", file.display())).text;
        assert!(!said.contains("CLASSIFIED"), "{file:?}: {said}");
    }
    let listed = shell(
        &cell,
        format!("ls -R {0}; ls {0}/skills/team", cell.home.display()),
    );
    assert!(!listed.text.contains("config.toml") && !listed.text.contains("notes.txt"));
}
