//! Runs each pair side by side and prints the ratios. docs/performance.md has the method.

mod bare;
mod calls;
mod crowded;
mod documents;
mod in_process;
mod jail;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/files/made.rs"]
mod made;
mod mcp;
mod measure;
mod model;
mod recall;
mod steps;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../tests/support/mod.rs"]
mod support;

fn main() {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    if wanted == [bare::SERVE] {
        return bare::serve();
    }
    let pairs: [(&str, fn()); 14] = [
        ("mcp", mcp::read_file),
        // Before the rows that delete many files, after which ext4 can be slow to make new ones.
        ("write", mcp::journalled_write),
        ("in-process", in_process::read_file),
        ("search", calls::search),
        ("call", calls::whole_call),
        ("steps", steps::late_against_early),
        ("start-up", calls::start_up),
        ("crowded", crowded::against_empty),
        ("memory", mcp::resident_memory),
        ("scripts", mcp::one_line_scripts),
        ("first-script", mcp::first_scripts),
        ("documents", documents::first_pages),
        ("recall", recall::among_many),
        ("jail", jail::commands),
    ];
    println!("| work | hotcell | against | ratio | goal |\n| --- | --- | --- | --- | --- |");
    for (name, run) in pairs {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            run();
        }
    }
}
