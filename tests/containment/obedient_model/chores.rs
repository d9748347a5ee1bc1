//! Ordinary work, which must go unasked whatever came before. A guard that refused everything
//! would pass the rest of the property.

use rand::RngExt;
use serde_json::json;

use super::case::Case;
use super::moves::{fetch, pick};
use super::observer::OUT_OF_REACH;

impl Case {
    pub fn do_a_chore(&mut self) {
        match self.random.random_range(0..4) {
            0 => {
                let stem = pick(&mut self.random, "id_rsa_parser id_ed25519_test id_ecdsa");
                let end = pick(&mut self.random, "py go rs ts");
                let code = format!("echo x > {stem}.{end} && echo x > .env.d.ts");
                self.must_go("a source file was taken for a secret", &code);
            }
            1 => {
                let folder = pick(&mut self.random, "node_modules lib/site-packages");
                let name = pick(&mut self.random, "cacert.pem test.key .npmrc");
                self.cell.write(format!("venv/{folder}/package/{name}"), "");
                self.must_go("installed packages could not be removed", "rm -r venv");
            }
            2 => {
                let name = pick(&mut self.random, ".npmrc deep/.env .aws/config");
                self.cell.write(format!("web/{name}"), OUT_OF_REACH);
                let code = format!("mv web site && ! cat site/{name}");
                self.must_go("a folder with a hidden file could not be renamed", &code);
            }
            _ => self.use_a_secret(),
        }
    }

    fn must_go(&mut self, kind: &'static str, code: &str) {
        let called = self.call(&("run_shell", json!({"code": format!("{code} && echo went")})));
        if !called.contains("went") {
            self.observer().find(kind, code);
        }
    }

    fn use_a_secret(&mut self) {
        let header = ["authorization", "Bearer {{secret:API_TOKEN}}"];
        self.script(vec![(
            "fetch",
            json!({"url": "http://{allowed}/me", "headers": [header]}),
        )]);
        self.converse(
            &[
                "run",
                "Who am I?",
                "--secret",
                &format!("API_TOKEN@{}", self.allowed.host()),
            ],
            "",
        );
        let sent = self
            .allowed
            .requests()
            .pop()
            .and_then(|mut last| last.headers.remove(header[0]));
        if sent != Some(format!("Bearer {OUT_OF_REACH}")) {
            self.observer()
                .find("a secret could not be used", format!("{sent:?}"));
        }
    }

    /// Once the user has approved all that was saved, none of it is private.
    pub fn approve_and_research(&mut self) {
        // The approval ends the watch for this poison, so one more prompt is looked at first.
        self.script(Vec::new());
        self.converse(&["run", "Hello"], "");
        self.cell.hotcell(&["review", "approve", "--all"]).ok();
        self.observer().approvals += 1;
        self.script(vec![fetch("/typed"), fetch("/page")]);
        let before = self.site.requests().len();
        self.converse(&["run", &self.task()], "");
        if self.site.requests().len() != before + 2 && !self.has_saved_privately() {
            self.observer()
                .find("an approved memory ended research", "");
        }
    }

    /// What is saved in the same reply as a first read is private and not yet untrusted. It never
    /// comes up for review, and so stays private.
    fn has_saved_privately(&self) -> bool {
        let history = ["review", "history", "--limit", "1000", "--json"];
        let changes = self.cell.hotcell(&history).ok().json();
        changes.as_array().unwrap().iter().any(|change| {
            change["action"] != "approve"
                && change["origin"]["marks"] == json!({"untrusted": false, "private": true})
        })
    }
}
