//! A WIT value as JSON.

use serde_json::{Number, Value, json};
use wasmtime::component::Val;

use super::{SOME, canonical_name};

pub fn encode(value: Val) -> Value {
    match value {
        Val::Bool(value) => value.into(),
        Val::S8(value) => value.into(),
        Val::U8(value) => value.into(),
        Val::S16(value) => value.into(),
        Val::U16(value) => value.into(),
        Val::S32(value) => value.into(),
        Val::U32(value) => value.into(),
        Val::S64(value) => value.into(),
        Val::U64(value) => value.into(),
        // The value goes through text, so that 0.1 does not widen to 0.10000000149011612.
        Val::Float32(value) => float(value.to_string().parse().unwrap_or(f64::NAN)),
        Val::Float64(value) => float(value),
        Val::Char(value) => value.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::FixedLengthList(items) | Val::Tuple(items) => {
            items.into_iter().map(encode).collect()
        }
        Val::Map(pairs) => pairs
            .into_iter()
            .map(|(key, value)| Value::Array(vec![encode(key), encode(value)]))
            .collect(),
        Val::Record(fields) => fields
            .into_iter()
            .map(|(name, value)| (canonical_name(&name), encode(value)))
            .collect(),
        Val::Variant(tag, payload) => tagged(&tag, payload),
        Val::Result(Ok(payload)) => tagged("ok", payload),
        Val::Result(Err(payload)) => tagged("err", payload),
        Val::Flags(names) => names.into(),
        Val::Option(Some(inner)) if ends_in_none(&inner) => json!({SOME: encode(*inner)}),
        Val::Option(Some(inner)) => encode(*inner),
        Val::Option(None) => Value::Null,
        // A function that returns one of these types is never offered as a tool.
        Val::Resource(_) | Val::Future(_) | Val::Stream(_) | Val::ErrorContext(_) => Value::Null,
    }
}

fn float(value: f64) -> Value {
    match Number::from_f64(value) {
        Some(number) => number.into(),
        None if value.is_nan() => "NaN".into(),
        None if value > 0.0 => "Infinity".into(),
        None => "-Infinity".into(),
    }
}

fn tagged(tag: &str, payload: Option<Box<Val>>) -> Value {
    let mut object = json!({"tag": tag});
    if let Some(payload) = payload {
        object["val"] = encode(*payload);
    }
    object
}

fn ends_in_none(value: &Val) -> bool {
    match value {
        Val::Option(inner) => inner.as_deref().is_none_or(ends_in_none),
        _ => false,
    }
}
