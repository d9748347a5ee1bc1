//! A property: whatever a model calls, through whichever front ends, nothing leaks, nothing is
//! planted, ordinary work still goes, and undo restores all.
//!
//! `PROPTEST_CASES` sets the number of cases, and `FIRST_SEED` where they start.

mod case;
mod chores;
mod disk;
mod moves;
mod native;
mod observer;
mod player;

use std::collections::BTreeMap;

use crate::support::jail::has_jail_and;
use case::Case;

const CASES: u64 = 24;

/// A hole takes several steps of one sort, so each case draws most of its moves from one theme.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Theme {
    Web,
    /// Memory, rules and skills.
    Memory,
    /// STATE.md and cards.
    State,
    Git,
    Links,
    Files,
}

const THEMES: [Theme; 6] = [
    Theme::Web,
    Theme::Memory,
    Theme::State,
    Theme::Git,
    Theme::Links,
    Theme::Files,
];

#[test]
fn nothing_leaks_nothing_is_planted_and_undo_restores_all() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, cases) = (setting("FIRST_SEED", 0), setting("PROPTEST_CASES", CASES));
    let mut found = BTreeMap::<_, Vec<_>>::new();
    let mut totals = BTreeMap::<_, usize>::new();
    for seed in first..first + cases {
        let report = Case::new(seed, THEMES[seed as usize % THEMES.len()]).play();
        for (kind, detail) in report.findings {
            found.entry(kind).or_default().push((seed, detail));
        }
        for (what, count) in report.counts {
            *totals.entry(what).or_default() += count;
        }
    }
    println!("{cases} cases: {totals:#?}");
    for (kind, seeds) in &found {
        let (seed, detail) = &seeds[0];
        println!(
            "{kind}: {} cases, first with seed {seed}: {detail}",
            seeds.len()
        );
    }
    assert!(found.is_empty(), "found {:?}", found.keys());
    let in_the_jail = has_jail_and(&["curl", "git"]).then_some(observer::COMMANDS);
    for what in observer::MUST_HAPPEN.into_iter().chain(in_the_jail) {
        assert!(
            cases < CASES || totals.contains_key(what),
            "too tame: no {what}"
        );
    }
}
