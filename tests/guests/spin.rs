//! Changes a file, then never returns.

fn main() {
    let _ = std::fs::write("victim.txt", "changed");
    loop {
        std::hint::spin_loop();
    }
}
