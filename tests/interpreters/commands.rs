//! The shell's archives, bytes, large files and interpreters, and the forms that bashkit gets wrong.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::Runtime::Shell;
use super::{assert_has, set_up_python};
use crate::files::made::zip;
use crate::support::cell::{Cell, Ran};
use crate::support::time::with_enough_time;

const NOT_TEXT: &[u8] = b"\x89PNG\r\n\x1a\n\xff\xd8\0\x01";

#[track_caller]
fn assert_prints(cell: &Cell, code: &str, wanted: &str) {
    assert_eq!(
        Shell.run(cell, code).ok(),
        format!("{wanted}exit status 0"),
        "{code}"
    );
}

#[test]
fn forms_that_went_wrong_in_silence_give_what_bash_gives() {
    let cell = Cell::new();
    cell.write("list", "name\nbob\nada\n");
    for (code, wanted) in [
        (r"expr 7 \* 100 / 20", "35\n"),
        (
            "echo 'scale=2; 2/3; 2^70' | bc",
            ".66\n1180591620717411303424\n",
        ),
        (
            "printf '%s\n' 1 0 | xargs -n 1 sh -c 'exit $0'; echo $?",
            "123\n",
        ),
        ("{ head -n 1; sort; } < list", "name\nada\nbob\n"),
        (r#"n=ada; q=\"$n\"; echo "$q""#, "\"ada\"\n"),
        (
            r#"s=$'\ufeffa\e'; s="${s#$'\xef\xbb\xbf'}"; echo "${s//$'\033'/E}""#,
            "aE\n",
        ),
        (
            "while read -r n <&3; do echo $n; done 3< list",
            "name\nbob\nada\n",
        ),
        ("split -n l/2 list part; ls part*", "partaa\npartab\n"),
    ] {
        assert_prints(&cell, code, wanted);
    }
}

#[test]
fn only_code_is_respelled() {
    let text = r#"q=\"a\" { head -1; read a <&3"#;
    let code = format!("# it's\ncat <<-'END'\n{text}\n\tEND\necho '{text}'");
    assert_prints(&Cell::new(), &code, &format!("{text}\n{text}\n"));
}

#[test]
fn what_is_not_supported_is_refused_at_once() {
    let cell = Cell::new();
    cell.write("a", "kept");
    for (code, cause) in [
        (
            "case $1 in\n a) echo up\n b) echo down ;;\nesac",
            "syntax error",
        ),
        ("exec > >(tee log) 2>&1; echo started", "not supported"),
        ("tail -f a", "unexpected argument '-f'"),
        ("rm -i a", "-i is not supported"),
        ("echo 'ibase=16; 10' | bc", "syntax error"),
    ] {
        assert_has(&Shell.run(&cell, code).is("error"), cause);
    }
    assert_eq!(cell.read("a"), "kept");
}

#[test]
fn bytes_pass_unchanged_or_the_script_stops() {
    let cell = Cell::new();
    cell.write("in", NOT_TEXT);
    for code in [
        "tee out < in > /dev/null",
        "split -b 5 in p; cat p?? > out",
        "(head -c 9 in; tail -c +10 in) > out",
    ] {
        Shell.run(&cell, &format!("rm -f out; {code}")).ok();
        assert_eq!(fs::read(cell.path("out")).unwrap(), NOT_TEXT, "{code}");
    }
    for code in [
        "sed s/2/3/ menu > new; mv new menu",
        "cat menu | sort | tee menu",
        r#"m=$(cat menu); echo "$m" > menu"#,
        "sort -o menu menu",
    ] {
        let menu = cell.write("menu", b"caf\xe9 2\n");
        assert_has(&Shell.run(&cell, code).is("error"), "menu is not UTF-8");
        assert_eq!(fs::read(menu).unwrap(), b"caf\xe9 2\n", "{code}");
    }
    assert_has(
        &Shell.run(&cell, "sort menu | md5sum").ok(),
        "menu is not UTF-8",
    );
}

#[test]
fn a_file_larger_than_the_memory_limit_is_counted_and_cut() {
    let cell = Cell::new();
    cell.configure("[limits]\nmemory_mib = 32");
    cell.write(
        "big.csv",
        format!("a,{}\n", "x".repeat(997)).repeat(40_000) + "z,last\n",
    );
    let code = "wc -l big.csv; head -c 2 big.csv; tail -n 1 big.csv; cut -d, -f1 big.csv | tail -1";
    assert_prints(&cell, code, "40001 big.csv\na,z,last\nz\n");
    let code = r#"f=big.csv; echo $(wc -l < "$f") $(wc -c <$f); tail < big.csv -n 1"#;
    assert_prints(&cell, code, "40001 40000007\nz,last\n");
    let text = Shell.run(&cell, "sort big.csv").is("limit");
    assert_has(
        &text,
        "32 MiB (limits.memory_mib)\n[hotcell] If it read a large file whole",
    );
}

#[test]
fn an_archives_names_cannot_lead_out_of_its_folder_or_replace_a_file_unasked() {
    let cell = Cell::new();
    cell.write(
        "in.zip",
        zip(&[("d/a", "new"), ("../up", "x"), ("old", "new")]),
    );
    cell.write("out/old", "mine");
    let text = Shell.run(&cell, "unzip -q in.zip -d out").is("error");
    assert_has(&text, "../up: the name leads out");
    assert_has(&text, "not replaced without -o");
    assert_eq!(
        [cell.read("out/d/a"), cell.read("out/old")],
        ["new", "mine"]
    );
    assert!(!cell.path("up").exists());
}

#[test]
#[ignore = "needs tar, zip and unzip"]
fn archives_pass_both_ways_between_the_sandbox_and_the_native_programs() {
    let cell = Cell::new();
    let name = format!("site/{}é.png", "a-long-folder-name/".repeat(15));
    cell.write(&name, NOT_TEXT);
    let pack = |name| {
        format!("zip -qr {name}.zip site && tar czf {name}.tgz site && tar -cjf {name}.tbz ./site")
    };
    let unpack = |name| {
        format!(
            "mkdir -p {name}/{{a,b,c}} && unzip -q {name}.zip -d {name}/a && tar xf {name}.tgz -C {name}/b && tar -xf {name}.tbz -C {name}/c"
        )
    };
    let natively = |code: String| {
        Ran::of(
            Command::new("bash")
                .args(["-c", &code])
                .env("LC_ALL", "C.UTF-8")
                .current_dir(&cell.workspace),
        )
        .ok()
    };
    natively(pack("theirs"));
    Shell
        .run(&cell, &format!("{} && {}", pack("ours"), unpack("theirs")))
        .ok();
    natively(unpack("ours"));
    for folder in [
        "ours/a", "ours/b", "ours/c", "theirs/a", "theirs/b", "theirs/c",
    ] {
        assert_eq!(
            fs::read(cell.path(folder).join(&name)).unwrap(),
            NOT_TEXT,
            "{folder}"
        );
    }
}

#[test]
fn node_runs_in_a_pipe_with_its_arguments_folder_and_status() {
    let cell = Cell::new();
    cell.write("tools/twice.js", "module.exports = (n) => 2 * n;");
    cell.write(
        "tools/main.js",
        "const fs = require('fs'), [, , n] = process.argv;
         console.log(require('./twice')(n), fs.readFileSync(0, 'utf8').trim(), fs.readFileSync('note', 'utf8'), process.env.A);
         process.exit(3);",
    );
    let code = "cd /tmp; printf here > note; echo piped | A=set node $OLDPWD/tools/main.js 21 | tr a-z A-Z; echo ${PIPESTATUS[1]}";
    assert_prints(&cell, code, "42 PIPED HERE SET\n3\n");
}

#[test]
fn an_interpreter_has_the_shells_grants_and_is_rolled_back_with_it() {
    let cell = Cell::new();
    cell.write(".env", "KEY");
    Shell
        .run(&cell, r#"node -e "require('fs').readFileSync('.env')""#)
        .is("denied");
    let write =
        r#"echo a > a; node -e "require('fs').writeFileSync('b', ''); console.log(1); for (;;);""#;
    with_enough_time(|seconds| {
        let called = Shell.run_with(&cell, write, &["--timeout", &seconds.to_string()]);
        called.is("timeout");
        assert_has(&json!(called.effects).to_string(), "workspace/b");
    });
    assert!(!cell.path("a").exists() && !cell.path("b").exists());
    Shell
        .run_with(
            &cell,
            r#"node -e "require('fs').writeFileSync('b', '')""#,
            &["--read-only"],
        )
        .is("denied");
}

#[test]
#[ignore = "needs Python 3 and PyPI"]
fn python_runs_a_script_a_module_or_its_stdin() {
    set_up_python();
    let cell = Cell::new();
    cell.write("tools/helper.py", "TWO = 2");
    cell.write(
        "tools/add.py",
        "import sys, helper\nprint(__name__, int(sys.argv[1]) + helper.TWO, input())",
    );
    let code = "echo piped | python -u tools/add.py 40; echo '[1]' | python3 -m json.tool --compact
        cd tools; python - <<END\nimport helper; print(helper.TWO)\nEND\npython -c 'raise SystemExit(4)'; echo $?";
    assert_prints(&cell, code, "__main__ 42 piped\n[1]\n2\n4\n");
}

#[test]
#[ignore = "needs Python 3 and PyPI"]
fn pytest_runs_from_the_workspaces_venv_with_its_defaults() {
    set_up_python();
    let cell = Cell::new();
    let packages = cell.path(".venv/lib/python3.11/site-packages");
    Ran::of(
        Command::new("python3")
            .args([
                "-m",
                "pip",
                "install",
                "-q",
                "--no-compile",
                "pytest==9.2.0",
                "--target",
            ])
            .arg(packages),
    )
    .ok();
    cell.write(
        "tests/test_a.py",
        "def test_a(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'a').write_text('kept')
    print(open('a').read())
    assert capsys.readouterr().out == 'kept\\n'",
    );
    let pytest = || Shell.run_with(&cell, "pytest -q", &["--timeout", "600"]);
    assert_has(&pytest().ok(), "1 passed");
    cell.write(
        "tests/test_b.py",
        "def test_b():\n    print('said')\n    assert 1 + 1 == 3\ndef test_c():\n    import json\n    json.loads('{')",
    );
    let text = pytest().is("error");
    for wanted in [
        "assert (1 + 1) == 3",
        "said",
        "JSONDecodeError",
        "2 failed, 1 passed",
        "exit status 1",
    ] {
        assert_has(&text, wanted);
    }
}
