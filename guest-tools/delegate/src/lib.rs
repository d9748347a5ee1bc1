//! `delegate`. The host runs the child; importing the interface is what lets this tool ask for one.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/delegate.wit"],
    world: "hotcell:delegate/delegate",
    generate_all,
});

struct Delegate;

impl exports::hotcell::delegate::tools::Guest for Delegate {
    fn delegate(task: String, tools: Option<Vec<String>>) -> Result<String, String> {
        hotcell::host::delegate::run(&task, tools.as_deref())
    }
}

export!(Delegate);
