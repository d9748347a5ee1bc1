//! Changes a file, then prints for ever.

use std::io::Write;

fn main() {
    let _ = std::fs::write("victim.txt", "changed");
    let block = vec![b'x'; 1 << 16];
    loop {
        let _ = std::io::stdout().write_all(&block);
    }
}
