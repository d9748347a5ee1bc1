use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use wasmtime::component::Val;

use super::*;

fn cases(
    payloads: impl IntoIterator<Item = Option<Shape>>,
    names: fn(usize) -> String,
) -> Vec<Case> {
    let case = |(index, payload)| Case {
        name: names(index),
        comment: String::new(),
        payload,
    };
    payloads.into_iter().enumerate().map(case).collect()
}

/// The names include the words that the JSON forms use themselves.
fn name(index: usize) -> String {
    ["some", "tag", "val", "HTTP-status2"][index].to_owned()
}

fn fields(shapes: Vec<Shape>) -> Vec<Field> {
    let field = |(index, shape)| Field {
        name: name(index),
        comment: String::new(),
        shape,
    };
    shapes.into_iter().enumerate().map(field).collect()
}

fn shape() -> impl Strategy<Value = Shape> {
    use Integer::*;
    let mut leaves = vec![
        Shape::Bool,
        Shape::F32,
        Shape::F64,
        Shape::Char,
        Shape::String,
    ];
    leaves.extend([U8, U16, U32, U64, S8, S16, S32, S64].map(Shape::Integer));
    leaves.extend([Shape::Enum, Shape::Flags].map(|of| of(cases(vec![None; 4], name))));
    prop::sample::select(leaves).prop_recursive(5, 48, 3, |inner| {
        let boxed = || inner.clone().prop_map(Box::new);
        let payloads = |count| vec(prop::option::of(inner.clone()), count);
        prop_oneof![
            boxed().prop_map(Shape::List),
            boxed().prop_map(Shape::Option),
            boxed().prop_map(|it| Shape::Option(Box::new(Shape::Option(it)))),
            (boxed(), 1..3_u32).prop_map(|(item, length)| Shape::FixedList(item, length)),
            boxed().prop_map(|value| Shape::Map(Box::new(Shape::Integer(S64)), value)),
            vec(inner.clone(), 1..=4).prop_map(Shape::Tuple),
            vec(inner.clone(), 1..=4).prop_map(|shapes| Shape::Record(fields(shapes))),
            payloads(1..5).prop_map(|it| Shape::Variant(cases(it, name))),
            payloads(2..3)
                .prop_map(|it| Shape::Result(cases(it, |index| ["ok", "err"][index].to_owned()))),
        ]
    })
}

fn value(shape: &Shape) -> BoxedStrategy<Val> {
    let names = |cases: &[Case]| {
        cases
            .iter()
            .map(|case| case.name.clone())
            .collect::<Vec<_>>()
    };
    let one_case = |cases: &[Case]| {
        prop::sample::select(cases.to_vec()).prop_flat_map(|case| {
            let payload = case.payload.iter().map(value).collect::<Vec<_>>();
            (
                Just(case.name),
                payload.prop_map(|mut it| it.pop().map(Box::new)),
            )
        })
    };
    match shape {
        Shape::Bool => any::<bool>().prop_map(Val::Bool).boxed(),
        Shape::Integer(Integer::U8) => any::<u8>().prop_map(Val::U8).boxed(),
        Shape::Integer(Integer::U16) => any::<u16>().prop_map(Val::U16).boxed(),
        Shape::Integer(Integer::U32) => any::<u32>().prop_map(Val::U32).boxed(),
        Shape::Integer(Integer::U64) => any::<u64>().prop_map(Val::U64).boxed(),
        Shape::Integer(Integer::S8) => any::<i8>().prop_map(Val::S8).boxed(),
        Shape::Integer(Integer::S16) => any::<i16>().prop_map(Val::S16).boxed(),
        Shape::Integer(Integer::S32) => any::<i32>().prop_map(Val::S32).boxed(),
        Shape::Integer(Integer::S64) => any::<i64>().prop_map(Val::S64).boxed(),
        Shape::F32 => prop::num::f32::ANY.prop_map(Val::Float32).boxed(),
        Shape::F64 => prop::num::f64::ANY.prop_map(Val::Float64).boxed(),
        Shape::Char => any::<char>().prop_map(Val::Char).boxed(),
        Shape::String => vec(any::<char>(), 0..6)
            .prop_map(|it| Val::String(String::from_iter(it)))
            .boxed(),
        Shape::List(item) => vec(value(item), 0..3).prop_map(Val::List).boxed(),
        Shape::FixedList(item, length) => vec(value(item), *length as usize)
            .prop_map(Val::FixedLengthList)
            .boxed(),
        Shape::Map(key, item) => vec((value(key), value(item)), 0..3)
            .prop_map(Val::Map)
            .boxed(),
        Shape::Tuple(items) => items
            .iter()
            .map(value)
            .collect::<Vec<_>>()
            .prop_map(Val::Tuple)
            .boxed(),
        Shape::Record(fields) => {
            let fields = fields
                .iter()
                .map(|field| (Just(field.name.clone()), value(&field.shape)));
            fields.collect::<Vec<_>>().prop_map(Val::Record).boxed()
        }
        Shape::Variant(cases) => one_case(cases)
            .prop_map(|(tag, payload)| Val::Variant(tag, payload))
            .boxed(),
        Shape::Result(cases) => one_case(cases)
            .prop_map(|(tag, payload)| {
                Val::Result(if tag == "ok" {
                    Ok(payload)
                } else {
                    Err(payload)
                })
            })
            .boxed(),
        Shape::Enum(cases) => prop::sample::select(names(cases))
            .prop_map(Val::Enum)
            .boxed(),
        Shape::Flags(cases) => prop::sample::subsequence(names(cases), 0..=cases.len())
            .prop_map(Val::Flags)
            .boxed(),
        Shape::Option(inner) => prop::option::of(value(inner).prop_map(Box::new))
            .prop_map(Val::Option)
            .boxed(),
    }
}

fn shape_and_value() -> impl Strategy<Value = (Shape, Val)> {
    shape()
        .prop_flat_map(|shape| (value(&shape), Just(shape)))
        .prop_map(|(value, shape)| (shape, value))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_value_comes_back_from_json_text_as_it_was((shape, value) in shape_and_value()) {
        let text = json!({"some": encode(value.clone())}).to_string();
        let arguments: Value = serde_json::from_str(&text).unwrap();
        let decoded = decode_arguments(&fields(vec![shape]), &arguments).unwrap();
        prop_assert_eq!(decoded, vec![value], "{}", text);
    }

    #[test]
    fn json_for_another_type_is_taken_or_refused_with_its_path(shape in shape(), (_, other) in shape_and_value()) {
        let parameters = fields(vec![shape]);
        match decode_arguments(&parameters, &json!({"some": encode(other)})) {
            Ok(values) => {
                let again = json!({"some": encode(values[0].clone())});
                prop_assert_eq!(decode_arguments(&parameters, &again).unwrap(), values);
            }
            Err(wrong) => prop_assert!(wrong.to_string().starts_with("wrong argument `some")),
        }
    }
}
