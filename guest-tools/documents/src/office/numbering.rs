//! What begins a DOCX paragraph: a heading's `#`, a bullet, or a number such as `2.1`. The file
//! stores no number, only how to count.

use std::collections::{HashMap, HashSet};

use super::xml::Element;

const LEVELS: usize = 9;
/// How far a chain of styles is followed. It may be a loop.
const STYLE_DEPTH: usize = 10;

pub struct Numbering {
    /// By the element's name and its id.
    definitions: HashMap<(String, String), Element>,
    /// The last number at each level, by the id of an `abstractNum`.
    counters: HashMap<String, [Option<usize>; LEVELS]>,
    /// The lists and levels that have had an item. A list's own start holds only for the first.
    begun: HashSet<(String, usize)>,
}

impl Numbering {
    pub fn new(definitions: Vec<Element>) -> Self {
        let keyed = |element: Element| {
            let id = ["styleId", "abstractNumId", "numId"]
                .iter()
                .find_map(|name| element.attribute(name))?;
            Some(((element.name().to_owned(), id.into_owned()), element))
        };
        Self {
            definitions: definitions.into_iter().filter_map(keyed).collect(),
            counters: HashMap::new(),
            begun: HashSet::new(),
        }
    }

    pub fn prefix(&mut self, paragraph: &Element) -> String {
        let style =
            |id: Option<std::borrow::Cow<str>>| self.definitions.get(&("style".into(), id?.into()));
        let styles = std::iter::successors(style(paragraph.value("pPr/pStyle")), |own| {
            style(own.value("basedOn"))
        });
        let chain: Vec<&Element> = [paragraph]
            .into_iter()
            .chain(styles.take(STYLE_DEPTH))
            .collect();
        let setting = |path| chain.iter().find_map(|element| element.value(path));
        let heading = match setting("name").map(|name| name.to_lowercase()).as_deref() {
            Some("title") => Some(1),
            name => name.and_then(|name| name.strip_prefix("heading ")?.parse::<usize>().ok()),
        };
        let list = setting("pPr/numPr/numId").map(String::from);
        let level = setting("pPr/numPr/ilvl")
            .and_then(|level| level.parse().ok())
            .unwrap_or(0)
            .min(LEVELS - 1);
        let label = list.and_then(|list| self.count(list, level));
        match (heading, label) {
            (Some(depth), label) => format!(
                "{} {}",
                "#".repeat(depth.clamp(1, 6)),
                label.unwrap_or_default()
            ),
            (None, Some(label)) => "  ".repeat(level) + &label,
            (None, None) => String::new(),
        }
    }

    fn count(&mut self, list_id: String, level: usize) -> Option<String> {
        let list = self.definitions.get(&("num".into(), list_id.clone()))?;
        let scheme_id = list.value("abstractNumId")?.into_owned();
        let scheme = self
            .definitions
            .get(&("abstractNum".into(), scheme_id.clone()))?;
        let own = |level| {
            list.named("lvlOverride")
                .find(|own| own.number("ilvl") == Some(level))
        };
        let rules = |level| {
            let usual = || {
                scheme
                    .named("lvl")
                    .find(|rules| rules.number("ilvl") == Some(level))
            };
            own(level).and_then(|own| own.at("lvl")).or_else(usual)
        };
        let start = |level| {
            rules(level)
                .and_then(|rules| rules.value("start")?.parse().ok())
                .unwrap_or(1)
        };
        let format = |level| {
            rules(level)
                .and_then(|rules| rules.value("numFmt"))
                .unwrap_or_default()
        };

        let restart = own(level).and_then(|own| own.value("startOverride")?.parse().ok());
        let restart = restart.filter(|_| self.begun.insert((list_id, level)));
        let counters = self.counters.entry(scheme_id).or_default();
        counters[level] = restart
            .or(counters[level].map(|last: usize| last.saturating_add(1)))
            .or(Some(start(level)));
        counters[level + 1..].fill(None);
        if format(level) == "bullet" || rules(level).is_none() {
            return Some("- ".into());
        }
        let mut label = rules(level)?.value("lvlText")?.into_owned();
        for (level, counter) in counters.iter_mut().enumerate().take(level + 1) {
            let number = *counter.get_or_insert_with(|| start(level));
            label = label.replace(&format!("%{}", level + 1), &spell(number, &format(level)));
        }
        Some(label + " ")
    }
}

fn spell(number: usize, format: &str) -> String {
    let letters = || {
        char::from(b'a' + ((number - 1) % 26) as u8)
            .to_string()
            .repeat(number.div_ceil(26))
    };
    match (format, number) {
        ("none", _) => String::new(),
        ("decimalZero", _) => format!("{number:02}"),
        ("lowerLetter", 1..1000) => letters(),
        ("upperLetter", 1..1000) => letters().to_uppercase(),
        ("lowerRoman", 1..4000) => roman(number),
        ("upperRoman", 1..4000) => roman(number).to_uppercase(),
        _ => number.to_string(),
    }
}

fn roman(mut number: usize) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (value, letters) in values
        .into_iter()
        .zip("m cm d cd c xc l xl x ix v iv i".split(' '))
    {
        text += &letters.repeat(number / value);
        number %= value;
    }
    text
}
