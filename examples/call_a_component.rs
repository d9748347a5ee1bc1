//! Loads a component, lets it read the current folder, and calls one of its tools:
//!
//!     cargo run --example call_a_component -- COMPONENT.wasm TOOL '{"path": "README.md"}'

use anyhow::{Result, bail, ensure};
use hotcell::Tools;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [component, tool, json] = arguments.as_slice() else {
        bail!("usage: call_a_component COMPONENT.wasm TOOL JSON");
    };
    let tools = Tools::load(component, ".")?.allow_read(".")?;
    let outcome = tools.call(tool, serde_json::from_str(json)?).await?;
    for effect in outcome.effects() {
        eprintln!("{}", effect.escape_debug());
    }
    println!("{}", outcome.output());
    ensure!(
        outcome.status() == "ok",
        "the call ended as `{}`",
        outcome.status()
    );
    Ok(())
}
