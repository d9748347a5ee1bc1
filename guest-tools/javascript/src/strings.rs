//! Makes searching a long string take linear time.
//!
//! Boa's `indexOf` walks up to its starting point, and its `exec` copies a Latin-1 subject, on every call.
//! `split`, `replace` and `matchAll` call them once a match, so on a file's text they would take minutes.

use std::cell::RefCell;

use boa_engine::object::FunctionObjectBuilder;
use boa_engine::object::builtins::{JsArray, JsFunction, JsRegExp};
use boa_engine::string::JsStrVariant;
use boa_engine::value::TryFromJs;
use boa_engine::{
    Context, JsArgs, JsObject, JsResult, JsString, JsValue, NativeFunction, js_string,
};

/// Below this length the engine's own methods do well.
const LONG: usize = 256;

/// Takes the engine's own method, `this` and the arguments. None leaves the call to the engine.
type Shortcut = fn(&JsFunction, &JsValue, &[JsValue], &mut Context) -> JsResult<Option<JsValue>>;

thread_local! {
    /// The last long Latin-1 subject of a regular expression, and the same as UTF-16.
    static WIDENED: RefCell<(JsString, JsString)> = RefCell::default();
}

pub fn install(context: &mut Context) -> JsResult<()> {
    let constructors = context.intrinsics().constructors();
    let (string, regexp) = (
        constructors.string().prototype(),
        constructors.regexp().prototype(),
    );
    wrap(&string, "indexOf", index_of, context)?;
    wrap(&string, "split", split, context)?;
    wrap(&string, "replaceAll", replace_all, context)?;
    wrap(&regexp, "exec", exec, context)
}

fn wrap(
    prototype: &JsObject,
    name: &str,
    shortcut: Shortcut,
    context: &mut Context,
) -> JsResult<()> {
    let name = JsString::from(name);
    let original = JsFunction::try_from_js(&prototype.get(name.clone(), context)?, context)?;
    let method = NativeFunction::from_copy_closure_with_captures(
        move |this, arguments, original, context| match shortcut(
            original, this, arguments, context,
        )? {
            Some(result) => Ok(result),
            None => original.call(this, arguments, context),
        },
        original,
    );
    let method = FunctionObjectBuilder::new(context.realm(), method)
        .name(name.clone())
        .build();
    prototype.set(name, method, true, context).map(drop)
}

fn long(value: &JsValue) -> Option<JsString> {
    value.as_string().filter(|text| text.len() > LONG)
}

fn find(text: &JsString, wanted: &JsString, from: usize) -> Option<usize> {
    Some(from + text.as_str().get(from..)?.index_of(wanted.as_str(), 0)?)
}

fn index_of(
    _: &JsFunction,
    this: &JsValue,
    arguments: &[JsValue],
    _: &mut Context,
) -> JsResult<Option<JsValue>> {
    let wanted = arguments.get_or_undefined(0).as_string();
    let from = arguments.get_or_undefined(1).as_number();
    let (Some(text), Some(wanted), Some(from)) = (long(this), wanted, from) else {
        return Ok(None);
    };
    let found = find(&text, &wanted, text.len().min(from as usize));
    Ok(Some(found.map_or(JsValue::from(-1), JsValue::from)))
}

fn split(
    _: &JsFunction,
    this: &JsValue,
    arguments: &[JsValue],
    context: &mut Context,
) -> JsResult<Option<JsValue>> {
    let (Some(text), [separator]) = (long(this), arguments) else {
        return Ok(None);
    };
    let parts = match (
        separator.as_string(),
        JsRegExp::try_from_js(separator, context),
    ) {
        (Some(separator), _) if !separator.is_empty() => {
            pieces(&text, &separator).map(Into::into).collect()
        }
        (_, Ok(pattern)) => split_by_pattern(&text, &pattern, context)?,
        _ => return Ok(None),
    };
    Ok(Some(JsArray::from_iter(parts, context).into()))
}

fn pieces(text: &JsString, separator: &JsString) -> impl Iterator<Item = JsString> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = next?;
        let end = find(text, separator, start);
        next = end.map(|end| end + separator.len());
        Some(text.slice(start, end.unwrap_or(text.len())))
    })
}

/// Goes from match to match. The standard's own way tries the pattern at every position.
fn split_by_pattern(
    text: &JsString,
    pattern: &JsRegExp,
    context: &mut Context,
) -> JsResult<Vec<JsValue>> {
    let flags = pattern.flags(context)?.replace(['g', 'y'], "") + "g";
    let source = js_string!(pattern.source(context)?);
    let pattern = JsRegExp::new(source, js_string!(flags.as_str()), context)?;
    let subject = widened(text);
    let (mut parts, mut start, mut from) = (Vec::new(), 0, 0);
    loop {
        pattern.set(js_string!("lastIndex"), from, true, context)?;
        let Some(found) = pattern.exec(subject.clone(), context)? else {
            break;
        };
        let at = found.get(js_string!("index"), context)?.to_u32(context)? as usize;
        let end = pattern
            .get(js_string!("lastIndex"), context)?
            .to_u32(context)? as usize;
        if at >= text.len() {
            break;
        }
        if end == start {
            let by_code_point = flags.contains(['u', 'v']);
            from = at
                + if by_code_point {
                    text.code_point_at(at).code_unit_count()
                } else {
                    1
                };
            continue;
        }
        parts.push(text.slice(start, at).into());
        for group in 1..found.length(context)? {
            parts.push(found.get(group, context)?);
        }
        (start, from) = (end, end);
    }
    parts.push(text.slice(start, text.len()).into());
    Ok(parts)
}

fn replace_all(
    _: &JsFunction,
    this: &JsValue,
    arguments: &[JsValue],
    _: &mut Context,
) -> JsResult<Option<JsValue>> {
    let old = arguments
        .get_or_undefined(0)
        .as_string()
        .filter(|old| !old.is_empty());
    let new = arguments
        .get_or_undefined(1)
        .as_string()
        .filter(|new| !new.contains(b'$'));
    let (Some(text), Some(old), Some(new)) = (long(this), old, new) else {
        return Ok(None);
    };
    let kept: Vec<_> = pieces(&text, &old).collect();
    let joined = kept.iter().flat_map(|piece| [new.as_str(), piece.as_str()]);
    Ok(Some(
        JsString::concat_array(&joined.skip(1).collect::<Vec<_>>()).into(),
    ))
}

fn exec(
    original: &JsFunction,
    this: &JsValue,
    arguments: &[JsValue],
    context: &mut Context,
) -> JsResult<Option<JsValue>> {
    long(arguments.get_or_undefined(0))
        .map(|text| original.call(this, &[widened(&text).into()], context))
        .transpose()
}

fn widened(text: &JsString) -> JsString {
    let JsStrVariant::Latin1(bytes) = text.as_str().variant() else {
        return text.clone();
    };
    WIDENED.with_borrow_mut(|(narrow, wide)| {
        if !matches!(narrow.as_str().variant(), JsStrVariant::Latin1(last) if std::ptr::eq(last, bytes)) {
            (*narrow, *wide) = (text.clone(), JsString::from(&text.to_vec()[..]));
        }
        wide.clone()
    })
}
