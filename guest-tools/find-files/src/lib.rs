//! `list_files` and `search`.

mod disk;
mod glob;
mod left_out;
mod list;
mod pattern;
mod search;
mod walk;

use glob::Glob;
use walk::Walk;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/parse", "../../wit/tools/find-files.wit"],
    world: "hotcell:find-files/find-files",
    generate_all,
});

struct Tools;
export!(Tools);

impl exports::hotcell::find_files::tools::Guest for Tools {
    fn list_files(path: Option<String>, glob: Option<String>) -> Result<String, String> {
        Ok(list::list(walk(path, glob)?))
    }

    fn search(
        pattern: String,
        path: Option<String>,
        glob: Option<String>,
        encoding: Option<String>,
    ) -> Result<String, String> {
        search::search(
            &pattern,
            guest_common::encoding::named(encoding)?,
            walk(path, glob)?,
        )
    }
}

/// Models often send an empty string for a parameter that they mean to leave out.
fn walk(path: Option<String>, glob: Option<String>) -> Result<Walk, String> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let glob = given(glob).as_deref().map(Glob::parse).transpose()?;
    Walk::new(given(path).as_deref().unwrap_or("."), glob)
}
