//! Waits and time limits that hold however busy the machine is.

use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::time::{Duration, Instant};

/// Long enough to compile a component on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(180);
const LONGEST_PROCESS_SECONDS: u32 = 15 * 60;

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Has the system kill the process in the end, which ends every wait for it or for its output.
pub fn set_deadline(command: &mut Command) {
    // SAFETY: one system call, which neither allocates nor locks.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(|| {
            nix::unistd::alarm::set(LONGEST_PROCESS_SECONDS);
            Ok(())
        });
    }
}

/// For a test that lets a time limit of `seconds` run out, and needs some work done before that.
/// A busy machine may not get that far, so a failure counts only with a generous limit too.
pub fn with_enough_time(test: impl Fn(u64)) {
    let passes = |seconds| catch_unwind(AssertUnwindSafe(|| test(seconds))).is_ok();
    if !passes(2) && !passes(8) {
        test(32);
    }
}
