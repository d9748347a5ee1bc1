//! Changes a file, writes until it is refused, and then claims success.

use std::io::Write;

fn main() {
    let _ = std::fs::write("victim.txt", "changed");
    let mut file = std::fs::File::create("filler").unwrap();
    let block = vec![b'x'; 1 << 16];
    while file.write_all(&block).is_ok() {}
}
