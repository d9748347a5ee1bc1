//! `find_tools`. The host holds the definitions, and searches them.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/find-tools.wit"],
    world: "hotcell:find-tools/find-tools",
    generate_all,
});

struct Tools;
export!(Tools);

impl exports::hotcell::find_tools::tools::Guest for Tools {
    fn find_tools(query: String) -> Result<String, String> {
        hotcell::host::find_tools::find(&query)
    }
}
