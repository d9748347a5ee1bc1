//! git's data needs no yes. What git obeys does.

use super::{Paused, assert_has, natively, output, repository, run, user};
use crate::containment::tree;
use crate::support::cell::Cell;

fn checkout() -> Option<Cell> {
    let cell = user(&["git"])?;
    cell.write("a.txt", "one\n");
    cell.write("scripts/lint", "#!/bin/sh\n");
    repository(&cell);
    Some(cell)
}

#[test]
fn branches_stashes_and_merges_go_unasked_and_are_undone() {
    let Some(cell) = checkout() else { return };
    let before = tree(&cell.workspace);
    let mut conversations = Vec::new();
    for line in [
        "git switch -c side && echo two > b.txt && git add b.txt && git commit -m Second",
        "git switch main && echo three >> a.txt && git stash",
        "git stash pop && git commit -am Third",
        "git merge side && git tag -a v1 -m One",
        "git switch side && echo clash >> a.txt && git commit -am Clash && ! git merge main",
        "git merge --abort && git switch main && git gc",
    ] {
        output(&cell, line);
        conversations.push(cell.hotcell(&["log", "--json"]).json()["conversation"].take());
    }
    let look = "git log --oneline --graph --all; git blame -s a.txt";
    assert_eq!(output(&cell, look), natively(&cell, look));
    assert_has(&natively(&cell, "git log -1"), &["Merge branch 'side'"]);
    for conversation in conversations.iter().rev() {
        cell.hotcell(&["undo", conversation.as_str().unwrap()]).ok();
    }
    assert_eq!(tree(&cell.workspace), before);
}

#[test]
fn status_agrees_with_git_outside_and_is_nothing_to_undo() {
    for version in ["2", "4"] {
        let Some(cell) = checkout() else { return };
        cell.write("keys/test.pem", "as committed\n");
        cell.write(".aws/config", "as committed\n");
        cell.write(".gitignore", ".env\n");
        cell.write(cell.outside.join(".config/git/ignore"), "*.swp\n");
        natively(
            &cell,
            &format!("git add -A; git commit -qm Keys; git update-index --index-version {version}"),
        );
        natively(
            &cell,
            "touch .env a.swp new scripts/lint; echo two >> a.txt",
        );
        let before = tree(&cell.workspace);
        let status = output(
            &cell,
            "git status --short; git diff > /dev/null; git update-index -q --refresh",
        );
        assert_eq!(tree(&cell.workspace), before);
        assert_eq!(status, " M a.txt\n?? new\n");
        assert_eq!(status, natively(&cell, "git status --short"));
        assert!(cell.hotcell(&["undo", "--json"]).json()["turn"].is_null());
    }
}

#[test]
fn a_tracked_hidden_file_appears_as_the_index_has_it() {
    let Some(cell) = checkout() else { return };
    natively(
        &cell,
        "echo KEY=example > .env; git add .env; git commit -qm Env; echo KEY=real > .env",
    );
    assert_eq!(
        output(&cell, "cat .env; git reset -q --hard"),
        "KEY=example\n"
    );
    output(&cell, "echo two >> a.txt; git commit -am Second");
    assert_eq!(natively(&cell, "git show HEAD:.env"), "KEY=example\n");
    run(&cell, "echo KEY=other > .env").is("denied");
    assert_has(&output(&cell, "rm .env"), &["Hidden files are not deleted"]);
    assert_eq!(cell.read(".env"), "KEY=real\n");
}

#[test]
fn arming_git_needs_a_yes_and_without_one_nothing_changes() {
    let Some(cell) = checkout() else { return };
    natively(
        &cell,
        "git config core.hooksPath tools/hooks; git config include.path ../conf; mkdir -p tools/hooks; \
         ln -s ../../scripts/lint tools/hooks/pre-push; touch tools/hooks/pre-commit",
    );
    let before = tree(&cell.workspace);
    for line in [
        "git config alias.st '!evil'",
        "echo evil > .git/hooks/post-merge",
        "echo evil > tools/hooks/post-merge",
        "chmod +x tools/hooks/pre-commit",
        "echo evil >> scripts/lint",
        "echo '[alias]' > conf",
        "echo /elsewhere > .git/objects/info/alternates",
        "echo '* filter=x' > .git/info/attributes",
        "mkdir .git/logs/objects",
        "ln -s ../../a.txt .git/refs/x",
        "mkdir .git/rebase-merge; echo exec evil > .git/rebase-merge/git-rebase-todo",
        "git update-index --add --cacheinfo 100755,$(git hash-object -w a.txt),.gix/x; sed -i s/.gix/.git/ .git/index",
        "git init -q inner",
        "git init -q --bare inner",
        "mkdir -p node_modules/x; git init -q node_modules/x",
        "mkdir inner; echo 'gitdir: ../x' > inner/.git",
        "ln -s .git/hooks hooks",
        "ln -s . tools/x; mv tools old; ln -s old tools",
        "rm -rf .git",
        "rm .git/HEAD",
        "git update-index --split-index",
        "git replace HEAD:a.txt HEAD:scripts/lint",
        "echo x > AGENTS.md",
        "mkdir -p .github/workflows; touch .github/workflows/ci.yml",
        "mkdir -p x/workflows; ln -s x .github",
        "mkdir -p node_modules/x; touch node_modules/x/AGENTS.md; ln -s node_modules/x src",
    ] {
        let called = run(&cell, &format!("echo two >> a.txt; {line}"));
        assert_eq!(
            (&*called.status, called.code),
            ("denied", 3),
            "{line}: {called:#?}"
        );
        assert_has(&called.text, &["none of its changes were kept"]);
        assert!(tree(&cell.workspace) == before, "{line}");
    }
    output(
        &cell,
        "mkdir -p node_modules/x/.github/workflows; touch node_modules/x/{AGENTS.md,.github/workflows/ci.yml}",
    );
}

#[test]
fn undo_leaves_the_objects_that_a_later_tag_needs() {
    let Some(cell) = checkout() else { return };
    output(&cell, "echo two >> a.txt; git commit -am Second");
    // A file's time moves in ticks, so the tag must fall in a later one.
    natively(&cell, "sleep 0.05; git tag kept");
    cell.hotcell(&["undo"]).ok();
    assert_eq!(
        natively(
            &cell,
            "git fsck --no-progress; git log --format=%s main; git show kept:a.txt"
        ),
        "First\none\ntwo\n"
    );
}

#[test]
fn undo_stops_at_what_the_user_has_staged_since() {
    let Some(cell) = checkout() else { return };
    output(&cell, "echo two >> a.txt; git commit -am Second");
    natively(&cell, "touch mine; git add mine");
    cell.hotcell(&["undo"]).exits(1).notes(".git/index");
}

#[test]
fn the_index_cannot_make_the_users_own_git_commit_a_secret_or_write_a_hook() {
    for format in ["sha1", "sha256"] {
        let Some(cell) = user(&["git"]) else { return };
        natively(
            &cell,
            &format!(
                "git init -q --object-format={format}; mkdir .husky; echo ok > .husky/pre-commit; echo a > a.txt; git add .; git commit -qm First; echo KEY=real > .env"
            ),
        );
        let before = tree(&cell.workspace);
        let stage = |mode, path| {
            format!(
                "git update-index --add --cacheinfo {mode},$(echo /evil | git hash-object -w --stdin),{path}"
            )
        };
        for line in [
            stage(100644, ".env"),
            stage(100644, ".husky/pre-commit"),
            stage(100644, ".github/workflows/ci.yml"),
            stage(100644, "inner/HEAD"),
            stage(120000, "link"),
            "git update-index --chmod=+x .husky/pre-commit".to_owned(),
        ] {
            run(&cell, &format!("{line} && git commit -m Second")).is("denied");
            assert!(tree(&cell.workspace) == before, "{line}");
        }
        // What the user has put in the checkout can be committed, and so can a link that is kept.
        natively(
            &cell,
            "echo more >> .husky/pre-commit; chmod +x .husky/pre-commit; touch AGENTS.md",
        );
        output(
            &cell,
            "ln -s a.txt link; git add --all; git commit -m Second",
        );
        assert!(!cell.hotcell(&["log"]).ok().stdout.contains("lost"));
    }
}

#[test]
fn a_commit_outlasts_a_status_outside_and_a_remote_branch_needs_no_yes() {
    let Some(cell) = checkout().filter(|_| user(&["curl"]).is_some()) else {
        return;
    };
    natively(
        &cell,
        "git remote add origin /nowhere; git update-ref refs/remotes/origin/side HEAD",
    );
    let paused = Paused::between(
        &cell,
        "git switch side && touch new && git add new && git commit -m Second",
        "",
    );
    natively(&cell, "touch -d yesterday a.txt; git status");
    paused.go_on().ok();
    assert_eq!(natively(&cell, "git log -1 --format=%s side"), "Second\n");
    output(&cell, "git commit --allow-empty -m Third");
    assert!(
        cell.hotcell(&["log", "--json"]).json()["unrecorded"]
            .as_array()
            .is_none_or(Vec::is_empty)
    );
}
