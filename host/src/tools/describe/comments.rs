//! Holds a world's comments separately, since no toolchain keeps them in a binary.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wit_parser::{Docs, LiveTypes, Resolve, TypeDefKind, TypeId, TypeOwner, WorldId, WorldItem};

use super::{bare_name, unversioned};

/// The latest version byte of a `package-docs` section.
const PACKAGE_DOCS_VERSION: u8 = 1;

/// Comments are keyed by owner (an interface, or `""` for the world), then by `FUNCTION`, `TYPE`,
/// `TYPE.MEMBER`, or `""` for the owner itself.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Comments(BTreeMap<String, BTreeMap<String, String>>);

impl Comments {
    pub fn get(&self, owner: &str, item: &str) -> &str {
        // `package-docs` knows an interface by its bare name alone.
        [unversioned(owner), bare_name(owner)]
            .iter()
            .find_map(|owner| self.0.get(*owner)?.get(item))
            .map_or("", String::as_str)
    }

    pub fn extend(&mut self, other: Self) {
        for (owner, items) in other.0 {
            self.0.entry(owner).or_default().extend(items);
        }
    }

    fn add(&mut self, owner: &str, item: &str, comment: Option<&str>) {
        if let Some(comment) = comment {
            let items = self.0.entry(unversioned(owner).to_owned()).or_default();
            items.insert(item.to_owned(), comment.trim().replace("\r\n", "\n"));
        }
    }

    pub fn of_world(resolve: &Resolve, world: WorldId) -> Self {
        let mut comments = Self::default();
        let mut add = |owner: &str, item: &str, docs: &Docs| {
            comments.add(owner, item, docs.contents.as_deref());
        };
        add("", "", &resolve.worlds[world].docs);
        let mut types = LiveTypes::default();
        for (key, item) in &resolve.worlds[world].exports {
            types.add_world_item(resolve, item);
            match item {
                WorldItem::Function(function) => add("", &function.name, &function.docs),
                WorldItem::Interface { id, docs, .. } => {
                    let owner = resolve.name_world_key(key);
                    add(&owner, "", docs);
                    for (name, function) in &resolve.interfaces[*id].functions {
                        add(&owner, name, &function.docs);
                    }
                }
                WorldItem::Type { .. } => {}
            }
        }
        for id in types.iter() {
            let Some((owner, name)) = owner_and_name(resolve, world, id) else {
                continue;
            };
            add(&owner, name, &resolve.types[id].docs);
            for (member, docs) in members(&resolve.types[id].kind) {
                add(&owner, &format!("{name}.{member}"), docs);
            }
        }
        comments
    }

    /// The section is read loosely, because its writers name worlds that the binary does not have.
    pub fn of_package_docs(section: &[u8]) -> Result<Self> {
        let (&version, json) = section.split_first().context("it is empty")?;
        ensure!(
            version <= PACKAGE_DOCS_VERSION,
            "its version, {version}, is newer than this hotcell reads"
        );
        let package: Value = serde_json::from_slice(json)?;
        let mut comments = Self::default();
        for (_, world) in entries(&package["worlds"]) {
            comments.add_owner("", world);
            for (name, inline) in
                entries(&world["interfaces"]).chain(entries(&world["interface_exports"]))
            {
                comments.add_owner(name, inline);
            }
        }
        for (name, interface) in entries(&package["interfaces"]) {
            comments.add_owner(name, interface);
        }
        Ok(comments)
    }

    fn add_owner(&mut self, owner: &str, docs: &Value) {
        self.add(owner, "", docs["docs"].as_str());
        for (name, item) in ["funcs", "func_exports", "types"]
            .iter()
            .flat_map(|key| entries(&docs[key]))
        {
            self.add(owner, name, item.as_str().or(item["docs"].as_str()));
            for (member, comment) in entries(&item["items"]) {
                self.add(owner, &format!("{name}.{member}"), comment.as_str());
            }
        }
    }

    /// wasm-tools refuses a component whose `package-docs` speaks of anything but the world `root`
    /// and what it has, so the section holds only the comments of these world-level functions.
    pub fn to_package_docs<'a>(&self, functions: impl Iterator<Item = &'a str>) -> Vec<u8> {
        let functions: Map<String, Value> = functions
            .map(|name| (name.to_owned(), json!({"docs": self.get("", name)})))
            .collect();
        let docs =
            json!({"worlds": {"root": {"docs": self.get("", ""), "func_exports": functions}}});
        [&[PACKAGE_DOCS_VERSION], docs.to_string().as_bytes()].concat()
    }
}

/// Where the comments of a named type are filed.
pub fn owner_and_name(resolve: &Resolve, world: WorldId, id: TypeId) -> Option<(String, &str)> {
    let definition = &resolve.types[id];
    let owner = match definition.owner {
        TypeOwner::Interface(owner) => resolve.id_of(owner).or_else(|| {
            let is_owner =
                |item: &WorldItem| matches!(item, WorldItem::Interface { id, .. } if *id == owner);
            let (key, _) = resolve.worlds[world]
                .exports
                .iter()
                .find(|(_, item)| is_owner(item))?;
            Some(resolve.name_world_key(key))
        })?,
        _ => String::new(),
    };
    Some((owner, definition.name.as_deref()?))
}

fn members(kind: &TypeDefKind) -> Vec<(&String, &Docs)> {
    match kind {
        TypeDefKind::Record(of) => of.fields.iter().map(|it| (&it.name, &it.docs)).collect(),
        TypeDefKind::Variant(of) => of.cases.iter().map(|it| (&it.name, &it.docs)).collect(),
        TypeDefKind::Enum(of) => of.cases.iter().map(|it| (&it.name, &it.docs)).collect(),
        TypeDefKind::Flags(of) => of.flags.iter().map(|it| (&it.name, &it.docs)).collect(),
        _ => Vec::new(),
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
