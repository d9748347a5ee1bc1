//! JSON Schema, kept to the keywords that every provider takes.

use serde_json::{Map, Value, json};

use super::{Case, Field, Integer, Shape, canonical_name};

pub fn object_schema(fields: &[Field]) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for field in fields {
        let name = canonical_name(&field.name);
        let schema = match &field.shape {
            Shape::Option(inner) => schema(inner),
            shape => {
                required.push(name.clone());
                schema(shape)
            }
        };
        properties.insert(name, described(schema, &field.comment));
    }
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

fn schema(shape: &Shape) -> Value {
    match shape {
        Shape::Bool => json!({"type": "boolean"}),
        // The 64-bit bounds are left out: a server that reads them as floats rounds them.
        Shape::Integer(Integer::S64) => json!({"type": "integer"}),
        Shape::Integer(Integer::U64) => json!({"type": "integer", "minimum": 0}),
        Shape::Integer(integer) => {
            let (minimum, maximum) = integer.bounds();
            json!({"type": "integer", "minimum": minimum, "maximum": maximum})
        }
        Shape::F32 | Shape::F64 => json!({"type": "number"}),
        Shape::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
        Shape::String => json!({"type": "string"}),
        Shape::List(item) => json!({"type": "array", "items": schema(item)}),
        Shape::FixedList(item, length) => sized_array(schema(item), *length as usize),
        Shape::Map(key, value) => json!({"type": "array", "items": tuple(&[key, value])}),
        Shape::Tuple(items) => tuple(&items.iter().collect::<Vec<_>>()),
        Shape::Record(fields) => object_schema(fields),
        Shape::Variant(cases) | Shape::Result(cases) => {
            json!({"anyOf": cases.iter().map(tagged).collect::<Vec<_>>()})
        }
        Shape::Enum(cases) => one_name_of(cases),
        Shape::Flags(cases) => json!({"type": "array", "items": one_name_of(cases)}),
        Shape::Option(inner) => json!({"anyOf": [schema(inner), {"type": "null"}]}),
    }
}

fn sized_array(items: Value, length: usize) -> Value {
    json!({"type": "array", "items": items, "minItems": length, "maxItems": length})
}

fn tuple(items: &[&Shape]) -> Value {
    match items {
        [first, rest @ ..] if rest.iter().all(|item| item == first) => {
            sized_array(schema(first), items.len())
        }
        _ => {
            // `items` applies to nothing here, but OpenAI refuses an array without it.
            let mut array = sized_array(json!({}), items.len());
            array["prefixItems"] = items.iter().map(|item| schema(item)).collect();
            array
        }
    }
}

fn tagged(case: &Case) -> Value {
    let tag = Field {
        name: "tag".to_owned(),
        comment: case.comment.clone(),
        shape: Shape::Enum(vec![Case {
            name: case.name.clone(),
            comment: String::new(),
            payload: None,
        }]),
    };
    let val = case.payload.clone().map(|shape| Field {
        name: "val".to_owned(),
        comment: String::new(),
        shape,
    });
    object_schema(&[tag].into_iter().chain(val).collect::<Vec<_>>())
}

fn one_name_of(cases: &[Case]) -> Value {
    let names: Vec<&str> = cases.iter().map(|case| case.name.as_str()).collect();
    let comments: Vec<String> = cases
        .iter()
        .filter(|case| !case.comment.is_empty())
        .map(|case| format!("{}: {}", case.name, case.comment))
        .collect();
    described(
        json!({"type": "string", "enum": names}),
        &comments.join("\n"),
    )
}

/// Puts the comment ahead of any description that the schema has.
fn described(mut schema: Value, comment: &str) -> Value {
    if !comment.is_empty() {
        schema["description"] = match schema["description"].as_str() {
            Some(own) => format!("{comment}\n{own}").into(),
            None => comment.into(),
        };
    }
    schema
}
