//! `behaviour_adjustment`: the host merges and checks the change.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/behaviour.wit"],
    world: "hotcell:behaviour/behaviour",
    generate_all,
});

struct Behaviour;

impl exports::hotcell::behaviour::tools::Guest for Behaviour {
    fn behaviour_adjustment(adjustments: String) -> Result<String, String> {
        hotcell::host::behaviour::adjust(&adjustments)
    }
}

export!(Behaviour);
