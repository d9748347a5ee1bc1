//! What HEARTBEAT.md says, and what a beat is given.

use serde_json::json;

use super::office::{Office, pluck, request};
use crate::support::cell::Ran;
use crate::support::model::{Reply, ScriptedModel};

#[test]
fn headings_comments_and_blank_lines_are_no_goals() {
    let office = Office::new();
    assert_eq!(office.rest(&[]), "no_goals");
    office.write("HEARTBEAT.md", "\u{feff}# Goals\r\n\r\n<!-- Add one,\r\n- like this -->\r\nLater\r\n===\r\n- [ ]\r\n- [x] Did it\r\n---\r\n");
    assert_eq!(office.rest(&[]), "no_goals");
}

#[test]
fn a_goal_is_a_list_item_or_a_paragraph_with_its_cadence() {
    let office = Office::with_goals(
        "Keep the docs\ntrue.\n\n- Mail (every: 1d)\n* Feeds\n  - also the blogs\n  **Every:** 2 hours\n\
         1. every: 1h 30m check the disk\n\nBackups, every: weekly.\nPrices\n\n## Slow (every: 2w)\n- Prune\n  ```\n  # every: day\n  ```\n",
    );
    let goals = &office.json(&["heartbeat", "--status"])["goals"];
    assert_eq!(
        pluck(goals, "every_seconds"),
        json!([null, 86400, 7200, 5400, 604800, null, 1209600])
    );
    assert_eq!(goals[0]["text"], "Keep the docs\ntrue.");
}

#[test]
fn a_cadence_that_cannot_be_read_is_named_with_its_line() {
    for (goals, complaint) in [
        ("# Goals\n- Mail (every: often)", "line 2: `often`"),
        ("- Mail (every: 0s)", "line 1: `0s`"),
    ] {
        Office::with_goals(goals)
            .once(&ScriptedModel::new([]), &[])
            .exits(2)
            .notes(complaint);
    }
}

#[test]
fn the_host_keeps_each_goals_cadence() {
    let office =
        Office::with_goals("- Send the digest (every: 1d)\n- Check the disk (every: 2h)\n");
    assert!(
        office
            .beat([], &[])
            .last_request()
            .contains("Send the digest")
    );
    office.clock.advance("90m");
    assert_eq!(office.rest(&[]), "nothing_due");

    // A timer that fires some seconds early is on time.
    office.clock.advance("29m 50s");
    let request = office.beat([], &[]).last_request();
    assert!(request.contains("Check the disk") && !request.contains("Send the digest"));

    office.clock.advance("22h 10s");
    office
        .once(&ScriptedModel::new([Reply::error(400, "down")]), &[])
        .exits(1);
    assert!(
        office
            .beat([], &[])
            .last_request()
            .contains("Send the digest")
    );
}

#[test]
fn a_beat_starts_afresh_and_is_shown_a_bounded_state() {
    let office = Office::with_goals("Keep watch.");
    let first = ScriptedModel::new([Reply::text("A remark of the first beat.")]);
    office.once(&first, &[]).ok().prints("A remark");
    office.write(
        "STATE.md",
        format!("Top.\n{}Bottom.\n", "An old line.\n".repeat(50_000)),
    );
    let request = office.beat([], &[]).last_request();
    assert_eq!(request.messages.len(), 1);
    assert!(
        request.contains("Top.") && request.contains("Bottom.") && !request.contains("A remark")
    );
    assert!(request.last_user().len() < first.last_request().last_user().len() + 9000);
}

#[test]
fn continue_never_picks_a_beat() {
    let office = Office::with_goals("Keep watch.");
    let model = ScriptedModel::answering(|_| Reply::text("Fine."));
    Ran::of(&mut office.command_with(&model, &["run", "My own task"])).ok();
    office.beat([], &[]);
    Ran::of(&mut office.command_with(&model, &["run", "--continue", "Go on"])).ok();
    assert!(
        model.last_request().contains("My own task")
            && !model.last_request().contains("Keep watch")
    );
}

#[test]
fn a_wrapped_goal_keeps_its_lines_and_its_cadence() {
    let office = Office::with_goals(
        "---\ntitle: Goals\n---\nOnce a day (every: 1d), list the logs and\ndelete the large ones.\n\n\
         - Post the digest to\n  #general (every: 1w)\n- Watch the site (every page)\n- Send the invoice (every 2w)\n",
    );
    let goals = &office.json(&["heartbeat", "--status"])["goals"];
    assert_eq!(
        pluck(goals, "every_seconds"),
        json!([86400, 604800, null, 1209600])
    );
    assert_eq!(
        goals[1]["text"],
        "- Post the digest to\n  #general (every: 1w)"
    );
}

#[test]
fn the_status_shows_a_goal_that_an_answer_made_due() {
    let office = Office::with_goals("- Back up (every: 1w)");
    office.beat(
        [Reply::call(
            "request_human_action",
            request("Plug in the disk", "physical"),
        )],
        &[],
    );
    let is_due = || office.json(&["heartbeat", "--status"])["goals"][0]["due"].clone();
    assert_eq!(is_due(), false);
    office.hotcell(&["actions", "done", "1"]).ok();
    assert_eq!(is_due(), true);
}
