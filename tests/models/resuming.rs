//! What the model is told when a conversation goes on later.

use super::cell;
use crate::support::cell::Ran;
use crate::support::model::{Reply, Role, ScriptedModel};

#[test]
fn a_new_day_is_told_once_and_leaves_the_prefix_alone() {
    let (cell, model) = (cell(), ScriptedModel::answering(|_| Reply::text("hi")));
    // These zones are 26 hours apart, so their dates always differ.
    for (zone, flags) in [
        ("WEST12", "--json"),
        ("EAST-14", "--continue"),
        ("EAST-14", "--continue"),
    ] {
        Ran::of(
            cell.command_with(&model, &["run", "hello", flags])
                .env("TZ", zone),
        )
        .ok();
    }
    let (first, last) = (&model.requests()[0], model.last_request());
    assert_eq!((&first.system, &first.tools), (&last.system, &last.tools));
    assert!(!first.contains("Today is"));
    let texts = last.texts(Role::User).into_iter();
    let told: Vec<_> = texts
        .filter_map(|text| text.split_once("Today is "))
        .collect();
    assert_eq!(told.len(), 1);
    assert!(
        !first
            .system
            .contains(told[0].1.trim().trim_end_matches('.'))
    );
}
