//! `skill_view` and `skill_manage`: check that an action has its arguments, and hand it to the host.

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/host", "../../wit/tools/skills.wit"],
    world: "hotcell:skills/skills",
    generate_all,
});

use exports::hotcell::skills::tools::{Action, Guest};
use hotcell::host::skills as host;

struct Skills;

impl Guest for Skills {
    fn skill_view(name: String, file: Option<String>) -> Result<String, String> {
        host::view(&name, file.as_deref())
    }

    fn skill_manage(
        action: Action,
        name: String,
        content: Option<String>,
        description: Option<String>,
        file: Option<String>,
        old: Option<String>,
        new: Option<String>,
    ) -> Result<String, String> {
        let description = description.as_deref();
        let content = needed("content", &content);
        let path = needed("file", &file);
        match action {
            Action::Create => host::create(&name, description, content?),
            Action::Edit => host::edit(&name, description, content?),
            Action::Patch => {
                host::patch(&name, path.ok(), needed("old", &old)?, needed("new", &new)?)
            }
            Action::Delete => host::delete(&name),
            Action::WriteFile => host::write_file(&name, path?, content?),
            Action::RemoveFile => host::remove_file(&name, path?),
        }
    }
}

fn needed<'a>(name: &str, value: &'a Option<String>) -> Result<&'a str, String> {
    value
        .as_deref()
        .ok_or_else(|| format!("this action needs `{name}`"))
}

export!(Skills);
