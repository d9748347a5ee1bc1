//! `list_files` and `search`.

mod disk;
mod glob;
mod left_out;
mod list;
mod part;
mod pattern;
mod search;
mod share;
mod walk;

use glob::Glob;
use pattern::Pattern;
use search::Search;
use walk::Walk;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/parse", "../../wit/run", "../../wit/tools/find-files.wit"],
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
        let encoding = guest_common::encoding::named(encoding)?;
        let walk = (!share::is_twin()).then(|| walk(path, glob)).transpose()?;
        let matcher = Pattern::parse(&pattern)?;
        let search = Search::new(&matcher, !pattern.is_ascii(), encoding)?;
        match walk {
            Some(walk) => share::search_tree(search, walk),
            None => share::search_as_twin(search),
        }
    }
}

/// Models often send an empty string for a parameter that they mean to leave out.
fn walk(path: Option<String>, glob: Option<String>) -> Result<Walk, String> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let glob = given(glob).as_deref().map(Glob::parse).transpose()?;
    Walk::new(given(path).as_deref().unwrap_or("."), glob)
}
