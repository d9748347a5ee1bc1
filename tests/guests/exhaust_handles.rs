//! Changes a file, opens its argument until it is refused, and then claims success.

fn main() {
    let _ = std::fs::write("victim.txt", "changed");
    let path = std::env::args().nth(1).unwrap();
    while let Ok(file) = std::fs::File::open(&path) {
        std::mem::forget(file);
    }
}
