//! Changes a file, takes memory until it is refused, and then claims success.

fn main() {
    let _ = std::fs::write("victim.txt", "changed");
    while std::arch::wasm32::memory_grow(0, 16) != usize::MAX {}
}
