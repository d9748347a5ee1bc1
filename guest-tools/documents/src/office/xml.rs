//! Reads XML a piece at a time, so that the start of a long part costs no more than its length.

use std::borrow::Cow;
use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use crate::output::{Result, Stop};

/// The code that walks an element recurses, and this much fits its stack.
const DEPTH: usize = 200;
/// In one paragraph, table, row or slide.
const MOST_ELEMENTS: usize = 2_000_000;

/// Names have no prefix here, since each format gives a name only one meaning that matters.
pub struct Element {
    start: BytesStart<'static>,
    pub children: Vec<Element>,
    pub text: String,
}

impl Element {
    pub fn name(&self) -> &str {
        self.start.local_name().into_inner()
    }

    pub fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut attributes = self.start.attributes();
        let attributes = attributes
            .with_checks(false)
            .map_while(std::result::Result::ok);
        // A slide has both an `id` and an `r:id`, and only the second is wanted.
        let named = attributes.filter(|found| found.key.local_name().into_inner() == name);
        Some(
            match named
                .max_by_key(|found| found.key.prefix().is_some())?
                .value
            {
                Cow::Borrowed(raw) => unescape(raw).ok()?,
                Cow::Owned(raw) => unescape(&raw).ok()?.into_owned().into(),
            },
        )
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.attribute(name)?.parse().ok()
    }

    pub fn is_set(&self, name: &str) -> bool {
        matches!(self.attribute(name).as_deref(), Some("1" | "true"))
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children
            .iter()
            .filter(move |child| child.name() == name)
    }

    /// The first element at a path such as `pPr/numPr`.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |parent, name| {
            parent.children.iter().find(|child| child.name() == name)
        })
    }

    /// The `val` attribute of the element at a path.
    pub fn value(&self, path: &str) -> Option<Cow<'_, str>> {
        self.at(path)?.attribute("val")
    }

    /// The outermost elements with any of these names. A `Fallback` only repeats what is beside it.
    pub fn find(&self, names: &[&str]) -> Vec<&Self> {
        let inside = |child| match Self::name(child) {
            "Fallback" => Vec::new(),
            name if names.contains(&name) => vec![child],
            _ => child.find(names),
        };
        self.children.iter().flat_map(inside).collect()
    }
}

pub fn root_name(source: impl BufRead) -> Result<String> {
    let (mut reader, mut buffer) = (Reader::from_reader(source), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer).map_err(Stop::damaged)? {
            Event::Start(root) | Event::Empty(root) => {
                return Ok(root.local_name().into_inner().into());
            }
            Event::Eof => return Ok(String::new()),
            _ => buffer.clear(),
        }
    }
}

/// Visits the outermost elements with any of these names, each one whole.
pub fn each(
    source: impl BufRead,
    names: &[&str],
    visit: &mut dyn FnMut(Element) -> Result,
) -> Result {
    let (mut reader, mut buffer) = (Reader::from_reader(source), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut depth, mut elements) = (Vec::<Element>::new(), 0, 0);
    loop {
        buffer.clear();
        match (
            reader.read_event_into(&mut buffer).map_err(Stop::damaged)?,
            open.last_mut(),
        ) {
            (Event::Start(start), parent) => {
                depth += 1;
                if parent.is_some() || names.contains(&start.local_name().into_inner()) {
                    elements += 1;
                    open.push(Element {
                        start: start.into_owned(),
                        children: Vec::new(),
                        text: String::new(),
                    });
                }
                if depth > DEPTH {
                    return Err(Stop::failed(format!(
                        "it nests its elements more than {DEPTH} deep"
                    )));
                }
                if elements > MOST_ELEMENTS {
                    return Err(Stop::failed(format!(
                        "one piece of it has more than {MOST_ELEMENTS} elements"
                    )));
                }
            }
            (Event::End(_), _) => {
                depth -= 1;
                match (open.pop(), open.last_mut()) {
                    (Some(element), Some(parent)) => parent.children.push(element),
                    (Some(element), None) => {
                        elements = 0;
                        visit(element)?;
                    }
                    (None, _) => {}
                }
            }
            (Event::Text(text), Some(parent)) => parent.text += &text.xml10_content(),
            (Event::CData(text), Some(parent)) => parent.text += &text.xml10_content(),
            (Event::GeneralRef(name), Some(parent)) => match name.resolve_char_ref() {
                Ok(Some(c)) => parent.text.push(c),
                _ => parent.text += resolve_xml_entity(&name).unwrap_or_default(),
            },
            (Event::Eof, _) if depth > 0 => return Err(Stop::damaged("a part ends too early")),
            (Event::Eof, _) => return Ok(()),
            _ => {}
        }
    }
}
