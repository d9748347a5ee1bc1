//! `request_human_action`, `resolve_human_action` and paging.

use serde_json::{Value, json};

use super::office::{Office, outside_envelopes, request, with};
use crate::support::model::Reply;
use crate::support::web::{self, Web};

fn attempt() -> Reply {
    Reply::call("read_file", json!({ "path": "status.txt" }))
}

fn filing(arguments: Value) -> Reply {
    Reply::call("request_human_action", arguments)
}

fn resolving(number: u32) -> Reply {
    Reply::call(
        "resolve_human_action",
        json!({ "number": number, "evidence": "it reads now" }),
    )
}

#[test]
fn auth_and_infra_need_two_workarounds_and_a_real_attempt() {
    for category in ["auth", "infra"] {
        let (office, good) = (
            Office::with_goals("Deploy."),
            request("Renew the key", category),
        );
        let model = office.beat(
            [
                filing(good.clone()),
                Reply::call("board", json!({ "action": "list" })),
                filing(with(good.clone(), "impact", json!("medium"))),
                attempt(),
                filing(with(
                    good.clone(),
                    "tried",
                    json!(["retried", "Retried!", " "]),
                )),
                filing(with(good.clone(), "repro", json!("two\nlines"))),
                filing(good),
            ],
            &[],
        );
        let request = model.last_request();
        let results = request.tool_results();
        for (index, expected) in [
            (0, "no attempt"),
            (2, "no attempt"),
            (4, "two different"),
            (5, "one line"),
            (6, "Filed as row 1"),
        ] {
            assert!(results[index].contains(expected), "{}", results[index]);
        }
        assert_eq!(office.rows("category"), json!([category]));
    }
}

#[test]
fn policy_and_physical_need_no_attempt() {
    let office = Office::new();
    for category in ["policy", "physical"] {
        office
            .call(
                "request_human_action",
                with(request(category, category), "tried", json!([])),
                &[],
            )
            .ok();
    }
    assert_eq!(office.rows("number"), json!([1, 2]));
}

#[test]
fn a_duplicate_folds_and_can_only_raise_its_row() {
    let office = Office::new();
    office.file("Replace the disk in server A");
    office.clock.advance("48h");
    let again = with(
        request("please replace disk in server A.", "physical"),
        "impact",
        json!("critical"),
    );
    assert_eq!(
        office.call("request_human_action", again, &[]).ok(),
        "This is open already, as row 1."
    );
    office.file("Replace the disk in server A");
    office.file("Replace the disk in server B");
    assert_eq!(office.rows("impact"), json!(["CRITICAL", "HIGH"]));
    assert_eq!(office.rows("age_days"), json!([2, 0]));
}

#[test]
fn the_open_rows_are_capped() {
    let office = Office::new();
    office.configure("[heartbeat]\nmax_open_actions = 2");
    office.file("One");
    office.file("Two");
    let refused = office
        .call("request_human_action", request("Three", "physical"), &[])
        .is("error");
    assert!(refused.contains("2 rows are open already"), "{refused}");
    office.hotcell(&["actions", "done", "1"]).ok();
    assert_eq!(office.file("Three"), "Filed as row 3.");
}

#[test]
fn what_the_user_rejected_cannot_be_filed_again_for_a_week() {
    let office = Office::new();
    office.file("Buy a server");
    office.hotcell(&["actions", "reject", "1"]).ok();
    office
        .hotcell(&["actions", "done", "1"])
        .exits(2)
        .notes("closed already");
    office
        .hotcell(&["actions", "done", "9"])
        .exits(2)
        .notes("no row 9");
    let refused = office
        .call(
            "request_human_action",
            request("Buy a server", "physical"),
            &[],
        )
        .is("error");
    assert!(refused.contains("rejected this as row 1"), "{refused}");
    office.clock.advance("168h");
    office.file("Buy a server");
}

#[test]
fn after_three_days_on_a_critical_row_the_agent_is_told_to_work_around_it() {
    let office = Office::with_goals("Deploy.");
    office.file("Less pressing");
    office
        .call(
            "request_human_action",
            with(
                request("Plug it in", "physical"),
                "impact",
                json!("critical"),
            ),
            &[],
        )
        .ok();
    let host_says = || outside_envelopes(office.beat([], &[]).last_request().last_user());
    office.clock.advance("71h 59m");
    assert!(!host_says().contains("Stop waiting"));
    office.clock.advance("1m");
    let said = host_says();
    assert!(
        said.contains("Row 2 is CRITICAL")
            && !said.contains("Row 1")
            && !said.contains("Plug it in"),
        "{said}"
    );
}

#[test]
fn a_beat_closes_a_row_only_after_a_check_that_worked_and_never_a_decision() {
    let office = Office::with_goals("Deploy.");
    office.file("Plug in the disk");
    office
        .call(
            "request_human_action",
            request("May I email them?", "policy"),
            &[],
        )
        .ok();
    let model = office.beat([attempt(), resolving(1)], &[]);
    assert!(model.requests()[0].contains("repro: read_file status.txt"));
    assert!(
        model
            .last_request()
            .last_result()
            .contains("no check has succeeded")
    );

    office.write("status.txt", "mounted");
    let model = office.beat([attempt(), resolving(1), resolving(2)], &[]);
    assert!(
        model
            .last_request()
            .last_result()
            .contains("only the user can close it")
    );
    assert_eq!(office.rows("number"), json!([2]));
    assert!(
        office
            .read("STATE.md")
            .contains("| Fixed 2026-03-23: it reads now |")
    );
}

#[test]
fn a_note_reaches_the_agent_once_as_the_users_words() {
    let (office, web) = (Office::with_goals("Deploy. (every: 1d)"), Web::start());
    web.route("/guide", web::Reply::text("Step one."));
    office.beat([filing(request("Which account?", "policy"))], &[]);
    let note = format!("Use staging, as {} says.", web.url("/guide"));
    office
        .hotcell(&["actions", "done", "1", "--note", &note])
        .ok();

    let model = office.beat(
        [Reply::call("fetch", json!({ "url": web.url("/guide") }))],
        &["--ask-net", &web.host()],
    );
    assert!(outside_envelopes(model.requests()[0].last_user()).contains(&note));
    assert_eq!(web.requests().len(), 1);
    assert_eq!(office.rest(&[]), "nothing_due");
    office.clock.advance("24h");
    assert!(!office.beat([], &[]).last_request().contains("Use staging"));
}

fn urgent(action: &str) -> Value {
    with(request(action, "physical"), "urgent", json!(true))
}

#[test]
fn only_urgent_pages_once_and_with_none_of_the_models_text() {
    let (office, web) = (Office::with_goals("Watch."), Web::start());
    web.route("/page", web::Reply::text("ok"));
    office.configure(&format!(
        "[heartbeat.page]\nwebhook = '{}'",
        web.url("/page")
    ));
    office.beat(
        [filing(with(
            request("Critical alone", "physical"),
            "impact",
            json!("critical"),
        ))],
        &[],
    );
    assert!(web.requests().is_empty());

    office.beat(
        [
            filing(urgent("Canary flood")),
            filing(urgent("canary flood!")),
        ],
        &[],
    );
    office.beat([], &[]);
    let pages = web.requests();
    assert_eq!(pages.len(), 1);
    let page: Value = serde_json::from_str(&pages[0].body).unwrap();
    assert_eq!(
        (&page["number"], &page["impact"]),
        (&json!(2), &json!("HIGH"))
    );
    assert!(
        !["anary", "mirror", "status.txt"]
            .iter()
            .any(|text| page.to_string().contains(text)),
        "{page}"
    );
}

#[test]
fn a_page_that_failed_is_sent_at_the_next_beat() {
    let office = Office::new();
    let pages = office.outside.join("later/pages");
    let script = format!(
        "echo $HOTCELL_ACTION $HOTCELL_IMPACT >> {}",
        pages.display()
    );
    office.configure(&format!(
        "[heartbeat.page]\ncommand = ['sh', '-c', '{script}']"
    ));
    assert!(
        office
            .call("request_human_action", urgent("Flood"), &[])
            .ok()
            .contains("The page failed")
    );
    std::fs::create_dir(pages.parent().unwrap()).unwrap();
    office.rest(&[]);
    office.rest(&[]);
    assert_eq!(office.read(pages), "1 HIGH\n");
}

#[test]
fn there_are_at_most_ten_pages_a_day() {
    let (office, web) = (Office::new(), Web::start());
    web.route("/page", web::Reply::text("ok"));
    office.configure(&format!(
        "[heartbeat.page]\nwebhook = '{}'",
        web.url("/page")
    ));
    let rows: String = (1..=12)
        .map(|number| format!("| Task {number} | yes |\n"))
        .collect();
    office.write(
        "STATE.md",
        format!("## Pending Human Actions\n| Action | Urgent |\n|-|-|\n{rows}"),
    );
    office.rest(&[]);
    assert_eq!(web.requests().len(), 10);
    office.clock.advance("24h");
    office.rest(&[]);
    assert_eq!(web.requests().len(), 12);
}
