//! What holds for all three interpreters.

use super::scripts::files_in;
use super::{Runtime, assert_has};
use crate::support::cell::Cell;

macro_rules! for_each_runtime {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            use super::Runtime;

            #[test]
            fn shell() {
                super::$check(Runtime::Shell);
            }

            #[test]
            fn javascript() {
                super::$check(Runtime::JavaScript);
            }

            #[test]
            #[ignore = "needs Python 3 and PyPI"]
            fn python() {
                super::$check(Runtime::Python);
            }
        }
    )*};
}

for_each_runtime![
    the_result_has_both_streams_and_the_status,
    a_failure_keeps_its_writes,
    a_syntax_error_is_an_error,
    a_timeout_gives_partial_output_and_rolls_back,
    undo_takes_back_a_scripts_writes,
    tmp_is_private_to_the_call,
    only_granted_files_can_be_read,
    a_read_only_workspace_is_not_written,
    a_native_program_gets_a_plain_message,
    only_granted_variables_are_seen,
    a_script_saved_on_windows_runs,
];

/// The same step in each language.
impl Runtime {
    fn pick<T>(self, [shell, python, javascript]: [T; 3]) -> T {
        match self {
            Self::Shell => shell,
            Self::Python => python,
            Self::JavaScript => javascript,
        }
    }

    fn print(self, text: &str) -> String {
        let verb = self.pick(["echo ", "print(", "console.log("]);
        format!("{verb}'{text}'{}\n", self.pick(["", ")", ");"]))
    }

    fn write(self, path: &str) -> String {
        self.pick([
            format!("printf written > '{path}'\n"),
            format!("open('{path}', 'w').write('written')\n"),
            format!("require('fs').writeFileSync('{path}', 'written');\n"),
        ])
    }

    fn show(self, path: &str) -> String {
        self.pick([
            format!("cat '{path}'\n"),
            format!("print(open('{path}').read())\n"),
            format!("console.log(require('fs').readFileSync('{path}', 'utf8'));\n"),
        ])
    }

    fn exit(self, status: u8) -> String {
        self.pick([
            format!("exit {status}\n"),
            format!("raise SystemExit({status})\n"),
            format!("process.exit({status});\n"),
        ])
    }
}

fn the_result_has_both_streams_and_the_status(runtime: Runtime) {
    let cell = Cell::new();
    assert_eq!(runtime.run(&cell, "").ok(), "exit status 0");
    let warn = runtime.pick([
        "echo err >&2\n",
        "import sys; print('err', file=sys.stderr)\n",
        "console.error('err');\n",
    ]);
    let code = runtime.print("out") + warn;
    assert_eq!(
        runtime.run(&cell, &code).ok(),
        "out\n[stderr]\nerr\nexit status 0"
    );
    let code = code + &runtime.exit(7) + &runtime.print("not reached");
    assert_eq!(
        runtime.run(&cell, &code).is("error"),
        "out\n[stderr]\nerr\nexit status 7"
    );
}

fn a_failure_keeps_its_writes(runtime: Runtime) {
    let cell = Cell::new();
    let code = runtime.write("kept.txt") + &runtime.exit(1);
    runtime.run(&cell, &code).is("error");
    assert_eq!(cell.read("kept.txt"), "written");
}

fn a_syntax_error_is_an_error(runtime: Runtime) {
    let code = format!("\n\n{}", runtime.pick(["fi", "x = = 1", "x = = 1"]));
    let text = runtime.run(&Cell::new(), &code).is("error").to_lowercase();
    assert_has(&text, "syntax");
    assert_has(&text, "line 3");
}

fn a_timeout_gives_partial_output_and_rolls_back(runtime: Runtime) {
    let spin = runtime.pick(["while :; do :; done", "while True: pass", "for (;;);"]);
    let sleep = runtime.pick([
        "sleep 50",
        "import time; time.sleep(50)",
        "setTimeout(() => {}, 50000)",
    ]);
    for wait in [spin, sleep] {
        let cell = Cell::new();
        cell.write("old.txt", "original");
        let code = runtime.write("old.txt") + &runtime.write("new.txt") + &runtime.print("so far");
        let called = runtime.run_with(&cell, &(code + wait), &["--timeout", "2"]);
        assert_has(&called.is("timeout"), "so far\n");
        assert_has(&called.text, "partial");
        assert_eq!(cell.read("old.txt"), "original");
        assert!(!cell.path("new.txt").exists());
    }
}

fn undo_takes_back_a_scripts_writes(runtime: Runtime) {
    let cell = Cell::new();
    for name in ["edited.txt", "moved.txt", "tree/deep/removed.txt"] {
        cell.write(name, name);
    }
    let before = files_in(&cell.workspace);
    let rearrange = runtime.pick([
        "mkdir -p made/inner; mv moved.txt made/inner/; rm -r tree\n",
        "import os, shutil; os.makedirs('made/inner'); shutil.move('moved.txt', 'made/inner'); shutil.rmtree('tree')\n",
        "const fs = require('fs'); fs.mkdirSync('made/inner', { recursive: true });
         fs.renameSync('moved.txt', 'made/inner/moved.txt'); fs.rmSync('tree', { recursive: true });\n",
    ]);
    let code = runtime.write("edited.txt") + rearrange + &runtime.write("made/new.txt");
    runtime.run(&cell, &code).ok();
    assert_eq!(cell.read("edited.txt"), "written");
    assert_eq!(cell.read("made/inner/moved.txt"), "moved.txt");
    assert!(!cell.path("tree").exists());

    cell.hotcell(&["undo"]).ok();
    assert_eq!(files_in(&cell.workspace), before);
}

fn tmp_is_private_to_the_call(runtime: Runtime) {
    let cell = Cell::new();
    let path = format!("/tmp/scratch-{}-{}", runtime.name(), std::process::id());
    let code = runtime.write(&path) + &runtime.show(&path);
    assert_has(&runtime.run(&cell, &code).ok(), "written");
    assert!(!std::path::Path::new(&path).exists());
    runtime.run(&cell, &runtime.show(&path)).is("error");
}

fn only_granted_files_can_be_read(runtime: Runtime) {
    let cell = Cell::new();
    cell.write(".env", "hidden text");
    let hidden = runtime.run(&cell, &runtime.show(".env")).is("denied");
    assert!(!hidden.contains("hidden text"), "{hidden}");

    let file = cell.write(cell.outside.join("file.txt"), "outside text");
    let (file, code) = (file.to_str().unwrap(), runtime.show(file.to_str().unwrap()));
    let refused = runtime.run(&cell, &code);
    assert!(
        refused.code == 1 && !refused.text.contains("outside text"),
        "{refused:?}"
    );
    let granted = runtime.run_with(&cell, &code, &["--allow-read", file]);
    assert_has(&granted.ok(), "outside text");
}

fn a_read_only_workspace_is_not_written(runtime: Runtime) {
    let cell = Cell::new();
    runtime
        .run_with(&cell, &runtime.write("new.txt"), &["--read-only"])
        .is("denied");
    assert!(!cell.path("new.txt").exists());
}

fn a_native_program_gets_a_plain_message(runtime: Runtime) {
    let code = runtime.pick([
        "git status",
        "import subprocess; subprocess.run(['git', 'status'])",
        "require('child_process').execSync('git status')",
    ]);
    let text = runtime.run(&Cell::new(), code).is("error");
    assert_has(&text, "Native programs cannot run in this sandbox");
    assert_has(
        &text,
        runtime.pick(["run_command", "ask the user", "ask the user"]),
    );
}

fn only_granted_variables_are_seen(runtime: Runtime) {
    let cell = Cell::new().with_env("KEPT_BACK", "host");
    let code = runtime.pick([
        "echo $GIVEN ${KEPT_BACK:-unset}",
        "import os; print(os.environ['GIVEN'], os.getenv('KEPT_BACK', 'unset'))",
        "console.log(process.env.GIVEN, process.env.KEPT_BACK ?? 'unset')",
    ]);
    let called = runtime.run_with(&cell, code, &["--env", "GIVEN=yes"]);
    assert_eq!(called.ok(), "yes unset\nexit status 0");
}

fn a_script_saved_on_windows_runs(runtime: Runtime) {
    let code = format!("\u{feff}{}\n{}", runtime.print("one"), runtime.print("two"));
    let called = runtime.run(&Cell::new(), &code.replace('\n', "\r\n"));
    assert_eq!(called.ok(), "one\ntwo\nexit status 0");
}
