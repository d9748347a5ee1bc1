fn main() {
    // The interpreter recurses as the script does, and the default stack is 1 MiB.
    println!("cargo::rustc-link-arg=-zstack-size=8388608");
    println!("cargo::rerun-if-changed=build.rs");
}
