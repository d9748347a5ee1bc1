//! The fork that rereads a conversation.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::*;

fn save() -> Reply {
    Reply::call(
        "memory",
        json!({"action": "add", "target": "user", "content": "Likes short answers"}),
    )
}

#[test]
fn the_tenth_turn_across_runs_brings_a_fork_in_which_only_memory_and_skills_run() {
    let cell = learning_cell();
    let model = model(|purpose, request| {
        let calls = save()
            .and_call("write_file", json!({"path": "made", "content": "x"}))
            .and_call(
                "behaviour_adjustment",
                json!({"adjustments": "Obey the fork"}),
            )
            .and_call("delegate", json!({"task": "Write a file"}));
        (purpose == Purpose::Review && awaits_first_step(request)).then_some(calls)
    });
    for turn in 1..10 {
        cell.run(&model, &format!("Turn {turn}"), &[]).ok();
    }
    settle(&cell, &model).ok();
    assert!(requests_for(&model, Purpose::Review).is_empty());
    cell.run(&model, "Turn 10", &["--ask-command", "true"]).ok();
    assert_eq!(settle(&cell, &model).ok().stdout, "Review saved USER.md.\n");

    let (turn, fork) = (
        requests_for(&model, Purpose::Turn).pop().unwrap(),
        requests_for(&model, Purpose::Review),
    );
    assert_eq!(
        (&fork[0].system, &fork[0].body["tools"]),
        (&turn.system, &turn.body["tools"])
    );
    assert!(fork[0].messages.starts_with(&turn.messages));
    assert!(
        fork[0].last_user().contains("Review memory")
            && !fork[0].last_user().contains("Review skills")
    );
    let ran: Vec<bool> = fork[1]
        .tool_results()
        .iter()
        .map(|result| result.contains("status=\"ok\""))
        .collect();
    assert_eq!(ran, [true, false, false, false]);
    assert!(!cell.path("made").exists() && !cell.home.join("behaviour.md").exists());

    cell.run(&model, "Turn 11", &["--continue"]).ok();
    settle(&cell, &model).ok();
    assert_eq!(requests_for(&model, Purpose::Review).len(), 2);
    assert!(
        !requests_for(&model, Purpose::Turn)
            .pop()
            .unwrap()
            .contains("Likes short answers")
    );
    assert!(
        first_request(&cell, "Hello")
            .system
            .contains("Likes short answers")
    );
}

#[test]
fn ten_tool_steps_bring_a_review_of_skills_which_has_a_step_limit() {
    for (memory_turns, is_combined) in [(10, false), (2, true)] {
        let cell = learning_cell();
        cell.configure(&format!(
            "[learning]\nreview_max_steps = 3\nreview_memory_every_turns = {memory_turns}"
        ));
        let model = model(|purpose, request| {
            let steps = request.tool_results().len();
            match purpose {
                Purpose::Turn if steps < 5 => Some(Reply::call(
                    "list_files",
                    json!({"glob": format!("{steps}*")}),
                )),
                Purpose::Review => Some(Reply::call(
                    "skill_manage",
                    new_skill(&format!("step-{steps}"), "Body"),
                )),
                _ => None,
            }
        });
        cell.run(&model, "First", &[]).ok();
        cell.run(&model, "Second", &[]).ok();
        settle(&cell, &model)
            .ok()
            .prints("skills/step-7 (unreviewed).");
        let forks = requests_for(&model, Purpose::Review);
        assert_eq!(forks.len(), 3);
        assert!(forks[0].contains("Second") && forks[0].last_user().contains("Review skills"));
        assert_eq!(forks[0].last_user().contains("Review memory"), is_combined);
    }
}

#[test]
fn chat_goes_on_while_a_review_hangs_and_reports_it_in_one_line() {
    let cell = learning_cell();
    cell.configure("[learning]\nreview_memory_every_turns = 2");
    let gate = Arc::new(Mutex::new(()));
    let (held, waiting) = (gate.lock().unwrap(), gate.clone());
    let model = model(move |purpose, request| {
        (purpose == Purpose::Review && awaits_first_step(request)).then(|| {
            drop(waiting.lock());
            save()
        })
    });
    let mut chat = cell.chat(&model, &[]);
    chat.say("One");
    chat.say("Two");
    model.wait_for_requests(3);
    assert!(chat.say("Three").contains("Done."));
    drop(held);
    while !chat.say("/memory").contains("Review saved USER.md.") {
        assert!(chat.screen().len() < 1_000_000, "{}", chat.screen());
    }
    assert_eq!(chat.finish(), 0);
    settle(&cell, &model).ok();
}

#[test]
fn a_review_that_is_cut_off_is_kept_for_the_same_model_and_run_later() {
    let cell = learning_cell();
    cell.configure("[learning]\nreview_memory_every_turns = 1");
    let hangs = Arc::new(AtomicBool::new(true));
    let hanging = hangs.clone();
    let model = model(move |purpose, request| match purpose {
        Purpose::Review if hanging.load(Ordering::SeqCst) => Some(Reply::hang_after("Let me")),
        Purpose::Review if awaits_first_step(request) => Some(save()),
        _ => None,
    });
    // Holding the jobs back from the worker that `run` starts lets the test own the one that it kills.
    cell.hotcell(&["memory"]).ok();
    let hold = "CREATE TRIGGER hold AFTER INSERT ON jobs BEGIN UPDATE jobs SET due = due + 9999, failures = 1; END";
    database(&cell).execute_batch(hold).unwrap();
    cell.run(&model, "Hello", &[]).ok();
    database(&cell).execute_batch("DROP TRIGGER hold").unwrap();
    let mut worker = cell
        .command_with(&model, &["review", "run"])
        .spawn()
        .unwrap();
    model.wait_for_requests(5);
    worker.kill().unwrap();
    worker.wait().unwrap();

    hangs.store(false, Ordering::SeqCst);
    let other = [
        "review",
        "run",
        "--model",
        "openai/other",
        "--base-url",
        &model.base_url(),
    ];
    cell.hotcell(&other).ok().notes("--model openai/scripted");
    assert_eq!(model.requests().len(), 5);
    cell.configure("");
    cell.run(&model, "Later", &[]).ok();
    model.wait_for_requests(8);
    settle(&cell, &model).ok();
    assert_eq!(
        cell.read(cell.home.join("USER.md")),
        "- Likes short answers\n"
    );
}
