//! The curator.

use super::*;

fn create(cell: &Cell, names: &[&str]) {
    for name in names {
        cell.call(
            "skill_manage",
            new_skill(name, &format!("Steps of {name}.")),
            &[],
        )
        .ok();
    }
}

fn merging(name: &'static str, absorbs: &'static [&str]) -> ScriptedModel {
    let umbrella = json!([{"name": name, "description": "Any deploy", "body": "All the steps.", "absorbs": absorbs}]);
    model(move |purpose, _| (purpose == Purpose::Curate).then(|| list(umbrella.clone()))?)
}

fn curate(cell: &Cell, model: &ScriptedModel, flags: &[&str]) -> Ran {
    Ran::of(&mut cell.command_with(model, &[&["skill", "curate"], flags].concat())).ok()
}

fn names(cell: &Cell) -> Vec<String> {
    column(cell, &["skill"], "name")
}

/// One skill that is pinned, one that the user wrote, and one that the user has edited.
fn add_untouchables(cell: &Cell) {
    create(cell, &["pinned", "edited"]);
    cell.hotcell(&["skill", "pin", "pinned"]).ok();
    write_skill(cell, cell.home.join("skills/edited"), "My own steps.");
    write_skill(cell, cell.home.join("skills/mine"), "My own steps.");
}

#[test]
fn narrow_skills_merge_into_an_umbrella_and_are_archived_after_a_dry_run() {
    let cell = Cell::new();
    create(&cell, &["deploy-api", "deploy-web"]);
    let reference = json!({"action": "write-file", "name": "deploy-web", "file": "hosts.md", "content": "anvil"});
    cell.call("skill_manage", reference, &[]).ok();
    let model = merging("deploy", &["deploy-api", "deploy-web"]);
    curate(&cell, &model, &["--dry-run"]).prints("merge deploy-api, deploy-web into deploy");
    assert_eq!(names(&cell), ["deploy-api", "deploy-web"]);

    curate(&cell, &model, &[]);
    assert_eq!(names(&cell), ["deploy"]);
    assert_eq!(
        cell.read(cell.home.join("skills/deploy/deploy-web/hosts.md")),
        "anvil"
    );
    assert!(
        cell.read(cell.home.join("archive/skills/deploy-api/SKILL.md"))
            .contains("Steps of deploy-api.")
    );
    cell.hotcell(&["skill", "restore", "deploy-api"]).ok();
    assert_eq!(names(&cell), ["deploy", "deploy-api"]);
}

#[test]
fn a_pinned_or_user_written_skill_is_never_shown_merged_or_overwritten() {
    let cell = Cell::new();
    create(&cell, &["a", "b"]);
    add_untouchables(&cell);
    let changes = rows(&cell, &["skill", "history"]).len();
    let plans = [
        merging("all", &["a", "b", "pinned"]),
        merging("all", &["a", "edited"]),
        merging("mine", &["a", "b"]),
    ];
    for model in plans {
        curate(&cell, &model, &[]).prints("skip a merge");
        assert_eq!(model.last_request().raw.matches("About ").count(), 2);
    }
    assert_eq!(rows(&cell, &["skill", "history"]).len(), changes);
}

#[test]
fn what_is_merged_from_unreviewed_text_is_unreviewed() {
    let cell = Cell::new();
    create(&cell, &["deploy-api"]);
    call_untrusted(
        &cell,
        Reply::call("skill_manage", new_skill("deploy-web", "From a page.")),
    );
    curate(
        &cell,
        &merging("deploy", &["deploy-api", "deploy-web"]),
        &[],
    )
    .prints("(unreviewed)");
    assert_eq!(
        column(&cell, &["review"], "item"),
        ["skills/deploy", "skills/deploy-api"]
    );
    let request = first_request(&cell, "Hello");
    assert!(request.system.contains("About deploy-api"));
    assert!(request.contains("Any deploy") && !instructions(&request).contains("Any deploy"));
    cell.hotcell(&["skill", "restore", "deploy-web"]).ok();
    assert!(names(&cell).contains(&"deploy-web".to_owned()));
}

#[test]
fn each_week_what_has_long_gone_unused_is_archived() {
    let cell = learning_cell();
    create(&cell, &["stale", "viewed"]);
    add_untouchables(&cell);
    let long_ago = "UPDATE changes SET origin = json_set(origin, '$.at', '2020-01-01T00:00:00Z')";
    database(&cell).execute_batch(long_ago).unwrap();
    create(&cell, &["young"]);
    cell.call("skill_view", json!({"name": "viewed"}), &[]).ok();
    let model = model(|_, _| None);
    let after_days = |days: i64| {
        let earlier = "UPDATE counters SET value = value - ? * 86400 WHERE name = 'curated'";
        database(&cell).execute(earlier, [days]).unwrap();
        cell.run(&model, "Hello", &[]).ok();
        settle(&cell, &model).ok();
        names(&cell)
    };
    assert_eq!((after_days(0).len(), after_days(6).len()), (6, 6));
    assert_eq!(
        after_days(1),
        ["edited", "mine", "pinned", "viewed", "young"]
    );
    assert_eq!(requests_for(&model, Purpose::Curate).len(), 1);
}
