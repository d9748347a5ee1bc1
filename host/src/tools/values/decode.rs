//! JSON as a WIT value, or the path of what is wrong with it.

use std::fmt;

use serde_json::{Map, Value};
use wasmtime::component::Val;

use super::{Case, Field, Integer, SOME, Shape, canonical_name};

/// A float past this may already have lost the integer that was written.
const EXACT_FLOATS: f64 = (1_u64 << 53) as f64;
const SHOWN_CHARACTERS: usize = 60;

#[derive(Debug)]
pub struct WrongArgument {
    /// Such as `.items[2].name`. Empty for the arguments as a whole.
    path: String,
    problem: String,
}

type Decoded<T> = Result<T, WrongArgument>;

pub fn decode_arguments(parameters: &[Field], arguments: &Value) -> Decoded<Vec<Val>> {
    let none = Value::Object(Map::new());
    let arguments = if arguments.is_null() {
        &none
    } else {
        arguments
    };
    let fields = record(parameters, arguments)?;
    Ok(fields.into_iter().map(|(_, value)| value).collect())
}

fn decode(shape: &Shape, json: &Value) -> Decoded<Val> {
    let wrong = || mismatch(&expected(shape), json);
    Ok(match (shape, json) {
        (Shape::Bool, Value::Bool(value)) => Val::Bool(*value),
        // Models often put quotes around a number or a truth value.
        (Shape::Bool | Shape::Integer(_) | Shape::F32 | Shape::F64, Value::String(text))
            if let Ok(bare @ (Value::Bool(_) | Value::Number(_))) = text.to_lowercase().parse() =>
        {
            decode(shape, &bare).map_err(|_| wrong())?
        }
        (Shape::Integer(kind), _) => integer(*kind, json).ok_or_else(wrong)?,
        (Shape::F32, _) => Val::Float32(float(json).ok_or_else(wrong)?),
        (Shape::F64, _) => Val::Float64(float(json).ok_or_else(wrong)?),
        (Shape::Char, Value::String(text)) => Val::Char(text.parse().map_err(|_| wrong())?),
        (Shape::String, Value::String(text)) => Val::String(text.clone()),
        (Shape::List(item), Value::Array(items)) => {
            Val::List(each(items, |_, json| decode(item, json))?)
        }
        (Shape::FixedList(item, length), Value::Array(items))
            if items.len() == *length as usize =>
        {
            Val::FixedLengthList(each(items, |_, json| decode(item, json))?)
        }
        (Shape::Map(key, value), Value::Array(pairs)) => {
            Val::Map(each(pairs, |_, json| pair(key, value, json))?)
        }
        (Shape::Tuple(shapes), Value::Array(items)) if items.len() == shapes.len() => {
            Val::Tuple(each(items, |index, json| decode(&shapes[index], json))?)
        }
        (Shape::Record(fields), _) => Val::Record(record(fields, json)?),
        (Shape::Variant(cases), Value::Object(object)) => {
            let (tag, payload) = tagged(cases, object)?;
            Val::Variant(tag, payload)
        }
        (Shape::Result(cases), Value::Object(object)) => match tagged(cases, object)? {
            (tag, payload) if tag == "ok" => Val::Result(Ok(payload)),
            (_, payload) => Val::Result(Err(payload)),
        },
        (Shape::Enum(cases), _) => Val::Enum(case(cases, json)?.name.clone()),
        (Shape::Flags(cases), Value::Array(names)) => {
            Val::Flags(each(names, |_, json| Ok(case(cases, json)?.name.clone()))?)
        }
        (Shape::Option(_), Value::Null) => Val::Option(None),
        (Shape::Option(inner), _) => {
            let wrapped = json
                .get(SOME)
                .filter(|_| matches!(**inner, Shape::Option(_)));
            Val::Option(Some(Box::new(decode(inner, wrapped.unwrap_or(json))?)))
        }
        _ => return Err(wrong()),
    })
}

fn integer(kind: Integer, json: &Value) -> Option<Val> {
    let number = json.as_number()?;
    let whole = number.as_i128().or_else(|| {
        let float = number.as_f64()?;
        (float.fract() == 0.0 && float.abs() < EXACT_FLOATS).then_some(float as i128)
    })?;
    match kind {
        Integer::U8 => whole.try_into().map(Val::U8),
        Integer::U16 => whole.try_into().map(Val::U16),
        Integer::U32 => whole.try_into().map(Val::U32),
        Integer::U64 => whole.try_into().map(Val::U64),
        Integer::S8 => whole.try_into().map(Val::S8),
        Integer::S16 => whole.try_into().map(Val::S16),
        Integer::S32 => whole.try_into().map(Val::S32),
        Integer::S64 => whole.try_into().map(Val::S64),
    }
    .ok()
}

fn float<F: std::str::FromStr + Into<f64> + Copy>(json: &Value) -> Option<F> {
    match json {
        Value::Number(number) => {
            let value: F = number.to_string().parse().ok()?;
            value.into().is_finite().then_some(value)
        }
        Value::String(name) if matches!(name.as_str(), "NaN" | "Infinity" | "-Infinity") => {
            name.parse().ok()
        }
        _ => None,
    }
}

fn each<T>(items: &[Value], decode: impl Fn(usize, &Value) -> Decoded<T>) -> Decoded<Vec<T>> {
    items
        .iter()
        .enumerate()
        .map(|(index, json)| {
            decode(index, json).map_err(|wrong| wrong.under(&format!("[{index}]")))
        })
        .collect()
}

fn pair(key: &Shape, value: &Shape, json: &Value) -> Decoded<(Val, Val)> {
    match json.as_array().map(Vec::as_slice) {
        Some([first, second]) => Ok((
            decode(key, first).map_err(|wrong| wrong.under("[0]"))?,
            decode(value, second).map_err(|wrong| wrong.under("[1]"))?,
        )),
        _ => Err(mismatch("a [key, value] pair", json)),
    }
}

fn record(fields: &[Field], json: &Value) -> Decoded<Vec<(String, Val)>> {
    let object = json
        .as_object()
        .ok_or_else(|| mismatch("an object", json))?;
    let names: Vec<String> = fields
        .iter()
        .map(|field| canonical_name(&field.name))
        .collect();
    let mut given = vec![None; fields.len()];
    for (key, value) in object {
        let name = canonical_name(key);
        let Some(index) = names.iter().position(|known| *known == name) else {
            return Err(unknown_key(key, &names));
        };
        if given[index].replace(value).is_some() {
            return Err(problem("it is given twice".to_owned()).under(&format!(".{name}")));
        }
    }
    fields
        .iter()
        .zip(names.iter().zip(given))
        .map(|(field, (name, json))| Ok((field.name.clone(), member(name, &field.shape, json)?)))
        .collect()
}

fn member(name: &str, shape: &Shape, json: Option<&Value>) -> Decoded<Val> {
    match (json, shape) {
        (Some(json), _) => decode(shape, json),
        (None, Shape::Option(_)) => Ok(Val::Option(None)),
        (None, _) => Err(problem(format!(
            "it is missing; expected {}",
            expected(shape)
        ))),
    }
    .map_err(|wrong| wrong.under(&format!(".{name}")))
}

fn tagged(cases: &[Case], object: &Map<String, Value>) -> Decoded<(String, Option<Box<Val>>)> {
    if let Some(key) = object.keys().find(|key| *key != "tag" && *key != "val") {
        return Err(unknown_key(key, &["tag".to_owned(), "val".to_owned()]));
    }
    let tag = object.get("tag").unwrap_or(&Value::Null);
    let case = case(cases, tag).map_err(|wrong| wrong.under(".tag"))?;
    let payload = match (&case.payload, object.get("val")) {
        (Some(shape), json) => Some(Box::new(member("val", shape, json)?)),
        (None, None | Some(Value::Null)) => None,
        (None, Some(json)) => return Err(mismatch("no value", json).under(".val")),
    };
    Ok((case.name.clone(), payload))
}

fn case<'a>(cases: &'a [Case], json: &Value) -> Decoded<&'a Case> {
    let name = json.as_str().map(canonical_name);
    cases
        .iter()
        .find(|case| Some(canonical_name(&case.name)) == name)
        .ok_or_else(|| mismatch(&one_of(cases), json))
}

fn one_of(cases: &[Case]) -> String {
    let names: Vec<String> = cases
        .iter()
        .map(|case| format!("{:?}", case.name))
        .collect();
    format!("one of {}", names.join(", "))
}

fn expected(shape: &Shape) -> String {
    match shape {
        Shape::Bool => "true or false".to_owned(),
        Shape::Integer(integer) => {
            let (minimum, maximum) = integer.bounds();
            format!("an integer from {minimum} to {maximum}")
        }
        Shape::F32 => "a number that fits a 32-bit float".to_owned(),
        Shape::F64 => "a number".to_owned(),
        Shape::Char => "a string of one character".to_owned(),
        Shape::String => "a string".to_owned(),
        Shape::List(_) => "a list".to_owned(),
        Shape::FixedList(_, length) => format!("a list of {length} items"),
        Shape::Tuple(items) => format!("a list of {} items", items.len()),
        Shape::Map(..) => "a list of [key, value] pairs".to_owned(),
        Shape::Record(_) => "an object".to_owned(),
        Shape::Variant(cases) | Shape::Result(cases) => {
            format!("an object with a `tag` ({}) and its `val`", one_of(cases))
        }
        Shape::Enum(cases) => one_of(cases),
        Shape::Flags(cases) => format!("a list, each item {}", one_of(cases)),
        Shape::Option(inner) => expected(inner),
    }
}

fn problem(problem: String) -> WrongArgument {
    WrongArgument {
        path: String::new(),
        problem,
    }
}

fn mismatch(expected: &str, json: &Value) -> WrongArgument {
    problem(format!(
        "expected {expected}, got {}",
        shortened(&json.to_string())
    ))
}

fn unknown_key(key: &str, known: &[String]) -> WrongArgument {
    let expected = match known {
        [] => "none".to_owned(),
        _ => known.join(", "),
    };
    problem(format!("there is no such name; expected {expected}"))
        .under(&format!(".{}", shortened(key)))
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl WrongArgument {
    fn under(mut self, step: &str) -> Self {
        self.path.insert_str(0, step);
        self
    }
}

impl fmt::Display for WrongArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.strip_prefix('.') {
            Some(path) => write!(f, "wrong argument `{path}`: {}", self.problem),
            None => write!(f, "wrong arguments: {}", self.problem),
        }
    }
}
