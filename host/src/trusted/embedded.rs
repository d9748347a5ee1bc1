//! What build.rs puts in the binary: `GUESTS`, and `WIT` and `PROMPTS` as (relative path, text).

pub struct Guest {
    /// Its folder in guest-tools/, and for a tool its file in wit/tools/.
    pub name: &'static str,
    pub sha256: &'static str,
    pub wasm: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));
