//! WIT values as JSON, and WIT types as JSON Schema.

mod decode;
mod encode;
mod schema;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use decode::decode_arguments;
pub use encode::encode;
pub use schema::object_schema;

/// This key wraps `some(none)`, which `null` alone could not tell from `none`. No WIT name starts
/// with `-`, so no record has this key.
const SOME: &str = "_some";

/// A WIT value type, with its aliases resolved and its comments attached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Bool,
    Integer(Integer),
    F32,
    F64,
    Char,
    String,
    List(Box<Shape>),
    FixedList(Box<Shape>, u32),
    Map(Box<Shape>, Box<Shape>),
    Tuple(Vec<Shape>),
    Record(Vec<Field>),
    Variant(Vec<Case>),
    Enum(Vec<Case>),
    Flags(Vec<Case>),
    Option(Box<Shape>),
    /// The cases `ok` and `err`.
    Result(Vec<Case>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Integer {
    U8,
    U16,
    U32,
    U64,
    S8,
    S16,
    S32,
    S64,
}

/// A parameter, or a field of a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The name is spelled as in WIT.
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub comment: String,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub comment: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Shape>,
}

impl Integer {
    fn bounds(self) -> (i64, u64) {
        match self {
            Self::U8 => (0, u8::MAX.into()),
            Self::U16 => (0, u16::MAX.into()),
            Self::U32 => (0, u32::MAX.into()),
            Self::U64 => (0, u64::MAX),
            Self::S8 => (i8::MIN.into(), i8::MAX as u64),
            Self::S16 => (i16::MIN.into(), i16::MAX as u64),
            Self::S32 => (i32::MIN.into(), i32::MAX as u64),
            Self::S64 => (i64::MIN, i64::MAX as u64),
        }
    }
}

/// The snake_case spelling, in which the names of tools and parameters reach a model.
pub fn canonical_name(name: &str) -> String {
    name.replace('-', "_").to_ascii_lowercase()
}
