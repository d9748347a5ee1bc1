//! Timing, and the rows of the table.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

const ROUNDS: usize = 10;

pub enum Goal {
    Faster,
    TimesFaster(f64),
    WithinTimes(f64),
    UnderMillis(u64),
    UnderMillisMore(u64),
    None,
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The two take turns in ten rounds, so that a change in the machine's load falls on both.
pub fn side_by_side(
    count: usize,
    mut ours: impl FnMut(),
    mut theirs: impl FnMut(),
) -> (Duration, Duration) {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (work, times) in [&mut ours as &mut dyn FnMut(), &mut theirs]
            .into_iter()
            .zip(&mut times)
        {
            // The first of each round warms up.
            work();
            times.extend((0..count.div_ceil(ROUNDS)).map(|_| time(&mut *work)));
        }
    }
    times.map(median).into()
}

pub fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// The processes that `work` starts have that core alone too.
#[cfg(target_os = "linux")]
pub fn on_one_core<T>(work: impl FnOnce() -> T) -> T {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
    let (all, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set(sched_getcpu());
    sched_setaffinity(None, &one).unwrap();
    let result = work();
    sched_setaffinity(None, &all).unwrap();
    result
}

/// What a process has used so far, in all its threads. Only Linux tells.
pub fn cpu_time(process: &Child) -> Option<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id())).ok()?;
    let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    let ticks = user_and_system.map(|ticks| ticks.parse::<u32>().ok());
    Some(TICK * ticks.sum::<Option<u32>>()?)
}

pub fn row(work: &str, rival: &str, (ours, theirs): (Duration, Duration), goal: Goal) {
    let ratio = ours.as_secs_f64() / theirs.as_secs_f64();
    let verdict =
        |goal: String, is_met| format!("{goal}: {}", if is_met { "met" } else { "missed" });
    let goal = match goal {
        Goal::Faster => verdict("faster".to_owned(), ratio < 1.0),
        Goal::TimesFaster(times) => verdict(format!("{times}× faster"), ratio * times <= 1.0),
        Goal::WithinTimes(times) => verdict(format!("within {times}×"), ratio <= times),
        Goal::UnderMillis(millis) => verdict(
            format!("under {millis} ms"),
            ours < Duration::from_millis(millis),
        ),
        Goal::UnderMillisMore(millis) => verdict(
            format!("under {millis} ms more"),
            ours < theirs + Duration::from_millis(millis),
        ),
        Goal::None => "none".to_owned(),
    };
    let ratio = if ratio < 1.0 {
        format!("{:.1}× faster", 1.0 / ratio)
    } else {
        format!("{ratio:.2}× the time")
    };
    println!("| {work} | {ours:.1?} | {rival}: {theirs:.1?} | {ratio} | {goal} |");
}

/// Prints a row that says so when the program is not there.
pub fn is_installed(program: &str, work: &str) -> bool {
    let found = Command::new(program).arg("--version").output().is_ok();
    if !found {
        println!("| {work} | not run | `{program}` is not installed | | |");
    }
    found
}

pub fn run(command: &mut Command) {
    let status = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap();
    assert!(status.success(), "{command:?} failed");
}

pub fn resident_mb(process: u32) -> f64 {
    let mut command = Command::new("ps");
    command.args(["-o", "rss=", "-p", &process.to_string()]);
    let kibibytes = String::from_utf8(command.output().unwrap().stdout).unwrap();
    kibibytes.trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub fn bubblewrap_cat(file: &std::path::Path) -> Command {
    let mut command = Command::new("bwrap");
    command
        .args(["--ro-bind", "/", "/", "--unshare-all", "cat"])
        .arg(file);
    command
}

pub fn four_kibibytes() -> String {
    format!("{}\n", "x".repeat(63)).repeat(64)
}
