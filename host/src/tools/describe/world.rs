//! Describes a WIT world, whether it came from source or from a binary.

use anyhow::{Result, ensure};
use wit_parser::{Function, Resolve, TypeDefKind, WorldId, WorldItem};

use super::comments::Comments;
use super::{
    Description, Export, Import, Skipped, bare_name, free_name, is_command_interface, shapes,
};
use crate::tools::values::{Field, Shape};

const MOST_TOOLS: usize = 256;

/// Describes a world by its own comments. A WASI command is called `name`.
pub fn describe_wit(resolve: &Resolve, world: WorldId, name: &str) -> Description {
    describe(resolve, world, name, &Comments::of_world(resolve, world))
}

pub fn describe(resolve: &Resolve, world: WorldId, name: &str, comments: &Comments) -> Description {
    let mut description = Description {
        imports: imports(resolve, world),
        ..Description::default()
    };
    let export = |interface: Option<&str>, function: &Function| -> Result<Export> {
        if let Some(interface) = interface.filter(|name| is_command_interface(name)) {
            return Ok(command(name, interface, comments));
        }
        ensure!(
            function.kind.resource().is_none(),
            "it belongs to a resource, and no instance outlives its call"
        );
        let parameters = shapes::parameters(resolve, world, comments, function)?;
        ensure!(
            !function.kind.is_async(),
            "it is async, which needs WASI 0.3"
        );
        Ok(Export {
            name: function.name.clone(),
            comment: comments
                .get(interface.unwrap_or_default(), &function.name)
                .to_owned(),
            interface: interface.map(str::to_owned),
            function: function.name.clone(),
            parameters,
            schema: None,
        })
    };
    for (key, item) in &resolve.worlds[world].exports {
        let (interface, functions) = match item {
            WorldItem::Function(function) => (None, vec![function]),
            WorldItem::Interface { id, .. } => (
                Some(resolve.name_world_key(key)),
                resolve.interfaces[*id].functions.values().collect(),
            ),
            WorldItem::Type { .. } => continue,
        };
        if functions.is_empty() {
            let reason = "it has no function, or its package is not in deps/".to_owned();
            description.skipped.push(Skipped {
                name: resolve.name_world_key(key),
                reason,
            });
        }
        for function in functions {
            let interface = interface.as_deref();
            if let Err(reason) = add(&mut description.exports, || export(interface, function)) {
                let owner = interface.map(|name| format!("{name}#")).unwrap_or_default();
                let name = owner + &function.name;
                description.skipped.push(Skipped {
                    name,
                    reason: reason.to_string(),
                });
            }
        }
    }
    description
}

/// When two interfaces export the same name, the second gets its interface's name in front.
fn add(exports: &mut Vec<Export>, export: impl FnOnce() -> Result<Export>) -> Result<()> {
    ensure!(
        exports.len() < MOST_TOOLS,
        "a component has at most {MOST_TOOLS} tools"
    );
    let mut export = export()?;
    let prefix = export.interface.as_deref().map_or("world", bare_name);
    export.name = free_name(&export.name, prefix, |name| {
        exports.iter().any(|other| other.name == name)
    });
    exports.push(export);
    Ok(())
}

pub fn command(name: &str, interface: &str, comments: &Comments) -> Export {
    let optional = |name: &str, shape: Shape| Field {
        name: name.to_owned(),
        comment: String::new(),
        shape: Shape::Option(Box::new(shape)),
    };
    let comment = match comments.get(interface, "") {
        "" => comments.get("", ""),
        own => own,
    };
    Export {
        name: free_name(name, "", |_| false),
        comment: comment.to_owned(),
        interface: Some(interface.to_owned()),
        function: "run".to_owned(),
        schema: None,
        parameters: vec![
            optional("args", Shape::List(Box::new(Shape::String))),
            optional("stdin", Shape::String),
        ],
    }
}

/// Imported value types, and interfaces of nothing else, carry no authority and need no host.
fn imports(resolve: &Resolve, world: WorldId) -> Vec<Import> {
    let is_resource = |id| resolve.types[id].kind == TypeDefKind::Resource;
    let is_only_types = |item: &WorldItem| match item {
        WorldItem::Type { id, .. } => !is_resource(*id),
        WorldItem::Function(_) => false,
        WorldItem::Interface { id, .. } => {
            let interface = &resolve.interfaces[*id];
            interface.functions.is_empty()
                && !interface.types.is_empty()
                && !interface.types.values().copied().any(is_resource)
        }
    };
    resolve.worlds[world]
        .imports
        .iter()
        .map(|(key, item)| (Import::of_interface(resolve.name_world_key(key)), item))
        .filter(|(import, item)| import.kind != super::ImportKind::Unknown || !is_only_types(item))
        .map(|(import, _)| import)
        .collect()
}
