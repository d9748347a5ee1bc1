//! The host's time for a step: from the end of the model's reply to the first byte of the next request.
//! Each step includes one `read_file`.

use crate::measure::{Goal, median, row, run};
use crate::model::Model;
use crate::support::cell::Cell;

const STEPS: usize = 1005;
const RUNS: usize = 5;

pub fn late_against_early() {
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let cell = Cell::new();
        cell.write(
            "file.txt",
            "A line of text, as a small result would be.\n".repeat(4),
        );
        let model = Model::start(STEPS);
        run(&mut model.run_in(&cell));
        let gaps: Vec<_> = model.gaps.try_iter().collect();
        early.extend(&gaps[5..15]);
        late.extend(&gaps[995..STEPS]);
    }
    row(
        "the host's time for step 1,000",
        "step 10",
        (median(late), median(early)),
        Goal::WithinTimes(2.0),
    );
}
