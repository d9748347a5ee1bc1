//! Turns the types of one function into shapes.

use anyhow::{Result, bail, ensure};
use wit_parser::{Function, Handle, Resolve, Type, TypeDefKind, TypeId, WorldId};

use super::comments::{Comments, owner_and_name};
use crate::tools::values::{Case, Field, Integer, Shape};

const DEEPEST: usize = 24;
/// A few lines of WIT can name a type that doubles at every level, so its written-out size is bounded.
const LARGEST_KIB: usize = 256;
const BYTES_A_TYPE: usize = 32;

struct Builder<'a> {
    resolve: &'a Resolve,
    world: WorldId,
    comments: &'a Comments,
    size: usize,
}

/// The parameters of a function, or why it cannot be a tool.
pub fn parameters(
    resolve: &Resolve,
    world: WorldId,
    comments: &Comments,
    function: &Function,
) -> Result<Vec<Field>> {
    let mut builder = Builder {
        resolve,
        world,
        comments,
        size: 0,
    };
    if let Some(result) = function.result {
        builder.shape(result, 0)?;
    }
    let parameters = function.params.iter();
    parameters
        .map(|it| builder.field(&it.name, "", it.ty, 0))
        .collect()
}

impl<'a> Builder<'a> {
    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.size += bytes + BYTES_A_TYPE;
        ensure!(
            self.size <= LARGEST_KIB << 10,
            "its types come to more than {LARGEST_KIB} KiB written out"
        );
        Ok(())
    }

    /// The comment on a type, or on one of its members.
    fn comment(&self, id: TypeId, member: Option<&str>) -> &'a str {
        match (owner_and_name(self.resolve, self.world, id), member) {
            (Some((owner, name)), None) => self.comments.get(&owner, name),
            (Some((owner, name)), Some(member)) => {
                self.comments.get(&owner, &format!("{name}.{member}"))
            }
            (None, _) => "",
        }
    }

    /// WIT has no comments on parameters, so a field without one takes its type's.
    fn field(
        &mut self,
        name: &str,
        mut comment: &'a str,
        mut ty: Type,
        depth: usize,
    ) -> Result<Field> {
        let shape = self.shape(ty, depth)?;
        while let ("", Type::Id(id)) = (comment, ty) {
            comment = self.comment(id, None);
            match self.resolve.types[id].kind {
                TypeDefKind::Type(inner)
                | TypeDefKind::Option(inner)
                | TypeDefKind::List(inner) => ty = inner,
                _ => break,
            }
        }
        self.grow(name.len() + comment.len())?;
        Ok(Field {
            name: name.to_owned(),
            comment: comment.to_owned(),
            shape,
        })
    }

    fn cases<'n>(
        &mut self,
        id: TypeId,
        cases: impl IntoIterator<Item = (&'n str, Option<Type>)>,
        depth: usize,
    ) -> Result<Vec<Case>> {
        let case = |(name, ty): (&str, Option<Type>)| {
            let comment = self.comment(id, Some(name));
            self.grow(name.len() + comment.len())?;
            Ok(Case {
                name: name.to_owned(),
                comment: comment.to_owned(),
                payload: ty.map(|ty| self.shape(ty, depth)).transpose()?,
            })
        };
        cases.into_iter().map(case).collect()
    }

    fn shape(&mut self, ty: Type, depth: usize) -> Result<Shape> {
        ensure!(depth <= DEEPEST, "its types nest more than {DEEPEST} deep");
        self.grow(0)?;
        Ok(match ty {
            Type::Bool => Shape::Bool,
            Type::U8 => Shape::Integer(Integer::U8),
            Type::U16 => Shape::Integer(Integer::U16),
            Type::U32 => Shape::Integer(Integer::U32),
            Type::U64 => Shape::Integer(Integer::U64),
            Type::S8 => Shape::Integer(Integer::S8),
            Type::S16 => Shape::Integer(Integer::S16),
            Type::S32 => Shape::Integer(Integer::S32),
            Type::S64 => Shape::Integer(Integer::S64),
            Type::F32 => Shape::F32,
            Type::F64 => Shape::F64,
            Type::Char => Shape::Char,
            Type::String => Shape::String,
            Type::ErrorContext => bail!("it uses an error-context, which JSON cannot hold"),
            Type::Id(id) => self.defined(id, depth + 1)?,
        })
    }

    fn defined(&mut self, id: TypeId, depth: usize) -> Result<Shape> {
        let resolve = self.resolve;
        let mut boxed = |ty: &Type| self.shape(*ty, depth).map(Box::new);
        Ok(match &resolve.types[id].kind {
            TypeDefKind::Type(ty) => *boxed(ty)?,
            TypeDefKind::Option(ty) => Shape::Option(boxed(ty)?),
            TypeDefKind::List(ty) => Shape::List(boxed(ty)?),
            TypeDefKind::FixedLengthList(ty, length) => Shape::FixedList(boxed(ty)?, *length),
            TypeDefKind::Map(key, value) => Shape::Map(boxed(key)?, boxed(value)?),
            TypeDefKind::Tuple(tuple) => Shape::Tuple(
                tuple
                    .types
                    .iter()
                    .map(|ty| self.shape(*ty, depth))
                    .collect::<Result<_>>()?,
            ),
            TypeDefKind::Record(record) => {
                let fields = record.fields.iter().map(|field| {
                    self.field(
                        &field.name,
                        self.comment(id, Some(&field.name)),
                        field.ty,
                        depth,
                    )
                });
                Shape::Record(fields.collect::<Result<_>>()?)
            }
            TypeDefKind::Variant(of) => Shape::Variant(self.cases(
                id,
                of.cases.iter().map(|it| (&*it.name, it.ty)),
                depth,
            )?),
            TypeDefKind::Enum(of) => {
                Shape::Enum(self.cases(id, of.cases.iter().map(|it| (&*it.name, None)), depth)?)
            }
            TypeDefKind::Flags(of) => {
                Shape::Flags(self.cases(id, of.flags.iter().map(|it| (&*it.name, None)), depth)?)
            }
            TypeDefKind::Result(of) => {
                Shape::Result(self.cases(id, [("ok", of.ok), ("err", of.err)], depth)?)
            }
            TypeDefKind::Handle(Handle::Own(resource) | Handle::Borrow(resource)) => bail!(
                "it uses the resource `{}`, and no instance outlives its call",
                resolve.types[*resource].name.as_deref().unwrap_or_default()
            ),
            other => bail!("it uses a {}, which JSON cannot hold", other.as_str()),
        })
    }
}
