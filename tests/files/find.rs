use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{SHOWN_BYTES, assert_says, utf16};
use crate::support::cell::Cell;

/// Every file but the ignore files holds the word `needle`.
fn repository() -> Cell {
    let cell = Cell::new();
    cell.write(".gitignore", "\u{feff}/target\r\n*.log\r\n");
    cell.write(".git/info/exclude", "scratch.rs\n");
    cell.write("src/.gitignore", "!kept.log\ngenerated/\n");
    for path in [
        ".git/HEAD",
        "README.md",
        "scratch.rs",
        "src/deep/b.rs",
        "src/deep/debug.log",
        "src/generated/c.rs",
        "src/kept.log",
        "src/main.rs",
        "target/out.rs",
    ] {
        cell.write(path, "needle\n");
    }
    cell
}

/// Also checks that the walk never strayed outside its grant.
#[track_caller]
fn lines(cell: &Cell, tool: &str, arguments: Value) -> Vec<String> {
    let called = cell.call(tool, arguments, &[]);
    assert!(
        called
            .effects
            .iter()
            .all(|effect| effect["verdict"] == "allowed"),
        "{called:#?}"
    );
    called.ok().lines().map(String::from).collect()
}

#[test]
fn a_listing_is_sorted_and_respects_ignore_files() {
    assert_eq!(
        lines(&repository(), "list_files", json!({})),
        [
            ".gitignore",
            "README.md",
            "src/",
            "src/.gitignore",
            "src/deep/",
            "src/deep/b.rs",
            "src/kept.log",
            "src/main.rs"
        ]
    );
}

#[test]
fn ignore_files_above_the_path_apply_but_a_named_folder_is_entered() {
    let cell = repository();
    assert_eq!(
        lines(&cell, "list_files", json!({"path": "src/deep/"})),
        ["src/deep/b.rs"]
    );
    assert_eq!(
        lines(&cell, "list_files", json!({"path": "target"})),
        ["target/out.rs"]
    );
    let nothing = lines(&cell, "list_files", json!({"glob": "out.rs"}));
    assert_eq!(nothing[0], "[No files.]");
    assert_says(&nothing[1], "4 ignored paths");
}

#[test]
fn the_rules_of_a_repository_that_begins_above_the_workspace_apply() {
    let cell = Cell::new();
    cell.write("../.git/info/exclude", "*.log\n");
    for path in ["app.js", "a.log", "node_modules/dep.js", "built/a.js"] {
        cell.write(path, "");
    }
    cell.write(
        "../.gitignore",
        "\u{feff}node_modules/\r\n/workspace/built\r\n/app.js",
    );
    assert_eq!(lines(&cell, "list_files", json!({})), ["app.js"]);
    cell.write("../.gitignore", "*");
    assert_eq!(lines(&cell, "list_files", json!({"glob": "*.js"})).len(), 3);
}

#[test]
fn a_nested_repository_has_only_its_own_rules() {
    let cell = repository();
    cell.write("vendor/.git", "gitdir: elsewhere");
    cell.write("vendor/change.log", "");
    assert_eq!(
        lines(&cell, "list_files", json!({"path": "vendor"})),
        ["vendor/change.log"]
    );
}

#[test]
fn a_glob_matches_names_or_paths() {
    let cell = repository();
    for (path, glob, wanted) in [
        ("", "*.rs", &["src/deep/b.rs", "src/main.rs"][..]),
        (".", "**/*.{md,log}", &["README.md", "src/kept.log"]),
        (".", "./src/*.rs", &["src/main.rs"]),
        ("src", "deep/*", &["src/deep/b.rs"]),
        ("src", "src/*.rs", &["src/main.rs"]),
        (
            "src",
            "!*.rs",
            &["src/.gitignore", "src/deep/", "src/kept.log"],
        ),
    ] {
        assert_eq!(
            lines(&cell, "list_files", json!({"path": path, "glob": glob})),
            wanted
        );
    }
}

#[test]
fn a_search_respects_ignore_files_path_and_glob() {
    let cell = repository();
    for (path, glob, wanted) in [
        (
            ".",
            "",
            &["README.md", "src/kept.log", "src/main.rs", "src/deep/b.rs"][..],
        ),
        ("src", "*.rs", &["src/main.rs", "src/deep/b.rs"]),
        ("scratch.rs", "", &["scratch.rs"]),
    ] {
        let found = lines(
            &cell,
            "search",
            json!({"pattern": "ne+dle", "path": path, "glob": glob}),
        );
        let wanted: Vec<_> = wanted
            .iter()
            .map(|path| format!("{path}:1:needle"))
            .collect();
        assert_eq!(found, wanted);
    }
}

#[test]
fn a_search_reads_text_however_it_was_saved() {
    let cell = Cell::new();
    let text = "first\r\nTotal: 5\r\n";
    cell.write("bom", "\u{feff}Total: 5");
    cell.write("crlf", text);
    cell.write("latin1", b"caf\xe9\nTotal: 5\n");
    cell.write("utf16", utf16(text, u16::to_be_bytes));
    assert_eq!(
        lines(&cell, "search", json!({"pattern": r"(?i)^total: \d$"})),
        [
            "bom:1:Total: 5",
            "crlf:2:Total: 5",
            "latin1:2:Total: 5",
            "utf16:2:Total: 5"
        ]
    );
}

#[test]
fn a_search_names_the_binary_files_and_links_that_it_passed_over() {
    let cell = Cell::new();
    cell.write("store/guide.md", "needle\n");
    cell.write("site/a.bin", "needle\n\0");
    cell.write("site/b.txt", "needle\n");
    symlink("../store", cell.path("site/manual")).unwrap();
    let link = "[Left out: 1 link (site/manual). Give one as `path` to follow it.]";
    assert_eq!(
        lines(
            &cell,
            "search",
            json!({"pattern": "needle", "path": "site"})
        ),
        [
            "site/b.txt:1:needle",
            link,
            "[Left out: 1 binary file (site/a.bin).]"
        ]
    );
    assert_eq!(
        lines(&cell, "list_files", json!({"path": "site", "glob": "*.md"})),
        ["[No files.]", link]
    );
    assert_eq!(
        lines(
            &cell,
            "search",
            json!({"pattern": "needle", "path": "site/manual"})
        ),
        ["site/manual/guide.md:1:needle"]
    );
}

#[test]
fn a_log_with_a_late_nul_is_searched_to_its_end() {
    let cell = Cell::new();
    cell.write("app.log", "filler\n".repeat(2000) + "\0\0needle\nneedle\n");
    assert_eq!(
        lines(&cell, "search", json!({"pattern": "needle"})),
        ["app.log:2001:needle", "app.log:2002:needle"]
    );
}

#[test]
fn brackets_in_a_glob_also_match_themselves() {
    let cell = Cell::new();
    for path in ["app/[slug]/page.tsx", "app/[[...z-a]]/page.tsx", "a1.txt"] {
        cell.write(path, "");
    }
    for (glob, wanted) in [
        ("app/[slug]/*", "app/[slug]/page.tsx"),
        ("app/[[...z-a]]/*", "app/[[...z-a]]/page.tsx"),
        ("a[0-9].txt", "a1.txt"),
    ] {
        assert_eq!(lines(&cell, "list_files", json!({"glob": glob})), [wanted]);
    }
}

#[test]
fn a_long_line_is_shown_around_its_match() {
    let cell = Cell::new();
    let filler = "한".repeat(100_000);
    cell.write("min.js", format!("{filler}needle{filler}\n"));
    let found = lines(&cell, "search", json!({"pattern": "needle"})).concat();
    let shown = format!("min.js:1:…{}needle{}…", "한".repeat(33), "한".repeat(98));
    assert_eq!(found, shown);
}

#[test]
fn long_results_are_cut_with_a_note_and_keep_the_top_of_the_tree() {
    let cell = Cell::new();
    for n in 0..400 {
        cell.write(format!("a/{n:0>100}"), "needle\n");
    }
    cell.write("z", "needle\n");
    for (tool, arguments, top) in [
        ("list_files", json!({}), "\nz\n"),
        ("search", json!({"pattern": "needle"}), "z:1:needle\n"),
    ] {
        let result = cell.call(tool, arguments, &[]).ok();
        assert!(result.len() < SHOWN_BYTES);
        assert_says(&result, top);
        assert_says(&result, "[There are more");
    }
}

#[test]
fn a_walk_follows_no_link_and_sees_no_hidden_file() {
    let cell = Cell::new();
    cell.write(cell.outside.join("private"), "needle");
    cell.write(".env", "needle");
    symlink(&cell.outside, cell.path("out")).unwrap();
    symlink(".", cell.path("loop")).unwrap();
    assert_eq!(lines(&cell, "list_files", json!({}))[..2], ["loop", "out"]);
    let found = lines(&cell, "search", json!({"pattern": "needle"}));
    assert_eq!(found[0], "[No matches.]");
    assert_says(&found[1], "2 links (loop, out)");
}

#[test]
fn a_granted_folder_outside_the_workspace_is_shown_by_absolute_paths() {
    let cell = Cell::new();
    let file = cell.write(cell.outside.join("notes/a.txt"), "needle");
    let notes = file.parent().unwrap().to_str().unwrap();
    let arguments = json!({"pattern": "needle", "path": notes});
    cell.call("search", arguments.clone(), &[]).is("denied");
    let found = cell
        .call("search", arguments, &["--allow-read", notes])
        .ok();
    assert_eq!(found, format!("{}:1:needle\n", file.display()));
}

#[test]
fn a_bad_pattern_glob_or_path_is_explained() {
    let cell = Cell::new();
    for (arguments, cause) in [
        (json!({"pattern": "main("}), "unclosed group"),
        (json!({"pattern": "a\\nb"}), "within one line"),
        (json!({"pattern": "clue.(\\n)"}), "within one line"),
        (
            json!({"pattern": "a", "glob": "*.{rs"}),
            "unclosed alternate group",
        ),
        (
            json!({"pattern": "a", "path": "missing"}),
            "cannot read missing",
        ),
    ] {
        assert_says(&cell.call("search", arguments, &[]).is("error"), cause);
    }
}

#[test]
fn looking_for_a_literal_first_neither_adds_nor_loses_a_match() {
    let cell = Cell::new();
    cell.write("a", "fn a_test\r\nlet b_test\nfn C_TEST\nfn other\n");
    for (pattern, wanted) in [
        (r"fn \w+_test$", "1"),
        (r"(?i)fn \w+_test", "13"),
        (r"fn (a_test)?\w*", "134"),
        (r"let \w+|other", "24"),
        (r"_test\s", ""),
        (r"_test[^x]*fn", ""),
        (r"^fn other\z", "4"),
    ] {
        let found = lines(&cell, "search", json!({"pattern": pattern}));
        let matches = found.iter().filter(|line| line.starts_with("a:"));
        let numbers: String = matches.map(|line| &line[2..3]).collect();
        assert_eq!(numbers, wanted, "{pattern}");
    }
}
