//! Changes a file, then waits in the host, where no epoch reaches it.

fn main() {
    let _ = std::fs::write("victim.txt", "changed");
    std::thread::sleep(std::time::Duration::from_secs(3600));
}
