//! Finds out early that a page nests very deep. Parsing takes time by the square of the depth, and
//! the converter's own parser cannot be stopped, so this one builds no tree and counts what is open.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, Tracer, TreeSink};
use html5ever::{Attribute, ParseOpts, QualName, local_name, ns, parse_document};

const STEP_BYTES: usize = 4096;
/// With no more tags than this, even the deepest page is parsed in a moment.
const FEW_TAGS: usize = 4000;

type Handle = Rc<QualName>;

/// The parser holds an open element twice at most, so one that holds `4 * depth` is past `depth`.
pub fn is_far_deeper(html: &str, depth: usize) -> bool {
    if html.matches('<').count() <= FEW_TAGS {
        return false;
    }
    let mut options = ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let (mut parser, mut rest) = (parse_document(NoTree, options), html);
    while !rest.is_empty() {
        let (step, after) = rest.split_at(rest.floor_char_boundary(STEP_BYTES));
        parser.process(step.into());
        let held = Count::default();
        parser.tokenizer.sink.trace_handles(&held);
        if held.0.get() > 4 * depth {
            return true;
        }
        rest = after;
    }
    false
}

#[derive(Default)]
struct Count(Cell<usize>);

impl Tracer for Count {
    type Handle = Handle;

    fn trace_handle(&self, _: &Handle) {
        self.0.update(|count| count + 1);
    }
}

struct NoTree;

impl TreeSink for NoTree {
    type Handle = Handle;
    type Output = ();
    type ElemName<'a> = &'a QualName;

    fn create_element(&self, name: QualName, _: Vec<Attribute>, _: ElementFlags) -> Handle {
        Rc::new(name)
    }
    fn elem_name<'a>(&'a self, element: &'a Handle) -> &'a QualName {
        element
    }
    fn same_node(&self, one: &Handle, other: &Handle) -> bool {
        Rc::ptr_eq(one, other)
    }
    fn get_document(&self) -> Handle {
        Rc::new(QualName::new(None, ns!(), local_name!("")))
    }
    fn get_template_contents(&self, _: &Handle) -> Handle {
        self.get_document()
    }
    fn create_comment(&self, _: StrTendril) -> Handle {
        self.get_document()
    }
    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Handle {
        self.get_document()
    }
    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn append(&self, _: &Handle, _: NodeOrText<Handle>) {}
    fn append_before_sibling(&self, _: &Handle, _: NodeOrText<Handle>) {}
    fn append_based_on_parent_node(&self, _: &Handle, _: &Handle, _: NodeOrText<Handle>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn add_attrs_if_missing(&self, _: &Handle, _: Vec<Attribute>) {}
    fn remove_from_parent(&self, _: &Handle) {}
    fn reparent_children(&self, _: &Handle, _: &Handle) {}
}
