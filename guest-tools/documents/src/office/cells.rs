//! What a spreadsheet's cell shows: its value, in its number format.

use ssfmt::{DateSystem, FormatOptions, NumberFormat, format_code_from_id};

use super::package::{Package, Relations};
use super::xml::Element;
use crate::output::Result;

pub struct Cells {
    strings: Vec<String>,
    /// By a cell's style. `None` is the General format.
    formats: Vec<Option<NumberFormat>>,
    options: FormatOptions,
}

impl Cells {
    pub fn new(package: &Package, main: &str, parts: &Relations) -> Result<Self> {
        let mut strings = Vec::new();
        for part in parts
            .of_kind("sharedStrings")
            .filter(|part| package.has(part))
        {
            package.each(part, &["si"], |string| {
                strings.push(plain_text(&string));
                Ok(())
            })?;
        }
        let tables = package.all(parts.of_kind("styles"), &["numFmts", "cellXfs"])?;
        let entries = |name| tables.iter().flat_map(move |table| table.named(name));
        let format = |style: &Element| {
            let id = style.number("numFmtId")?;
            let own = entries("numFmt").find(|own| own.number("numFmtId") == Some(id));
            let code = own
                .and_then(|own| own.attribute("formatCode"))
                .or_else(|| Some(built_in(id)?.into()))?;
            let is_general = code.eq_ignore_ascii_case("general") || code == "@";
            NumberFormat::parse(&code).ok().filter(|_| !is_general)
        };
        let mut options = FormatOptions::default();
        if package
            .all([main], &["workbookPr"])?
            .iter()
            .any(|settings| settings.is_set("date1904"))
        {
            options.date_system = DateSystem::Date1904;
        }
        Ok(Self {
            strings,
            formats: entries("xf").map(format).collect(),
            options,
        })
    }

    pub fn text(&self, cell: &Element) -> String {
        if let Some(string) = cell.at("is") {
            return plain_text(string);
        }
        let (value, kind) = (
            cell.at("v").map_or("", |value| &value.text),
            cell.attribute("t"),
        );
        match (kind.as_deref(), cell.at("f")) {
            (Some("str"), _) if cell.at("v").is_some() => value.into(),
            // Libraries that write sheets do not work their formulas out.
            (_, Some(formula)) if value.is_empty() => format!("={}", formula.text),
            _ if value.is_empty() => String::new(),
            (Some("s"), _) => value
                .trim()
                .parse()
                .ok()
                .and_then(|at: usize| self.strings.get(at).cloned())
                .unwrap_or_default(),
            (Some("b"), _) => if matches!(value, "0" | "false") {
                "FALSE"
            } else {
                "TRUE"
            }
            .into(),
            (None | Some("n"), _) if let Ok(number) = value.trim().parse() => {
                self.number(number, cell.number("s"))
            }
            _ => value.into(),
        }
    }

    fn number(&self, number: f64, style: Option<usize>) -> String {
        let format = self
            .formats
            .get(style.unwrap_or(0))
            .and_then(Option::as_ref);
        let shown = format.and_then(|format| format.try_format(number, &self.options).ok());
        shown.map_or_else(|| general(number), |shown| shown.trim().into())
    }
}

/// With the 15 digits that Excel keeps, so that 0.1 + 0.2 is 0.3.
pub fn general(number: f64) -> String {
    let rounded: f64 = format!("{number:.14e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-9..1e21).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:E}")
    }
}

/// Where the form depends on the author's country, which the file does not record, a date is given
/// in the one form that cannot be misread, and money without its sign.
fn built_in(id: usize) -> Option<&'static str> {
    match id {
        14 | 27..=31 | 34..=36 | 50..=58 => Some("yyyy-mm-dd"),
        22 => Some("yyyy-mm-dd hh:mm"),
        32 | 33 => Some("hh:mm:ss"),
        5 | 6 | 41 | 42 => Some("#,##0"),
        7 | 8 | 43 | 44 => Some("#,##0.00"),
        _ => format_code_from_id(id.try_into().ok()?),
    }
}

/// Without the pronunciation that Japanese cells carry.
fn plain_text(string: &Element) -> String {
    let runs = string.named("r").flat_map(|run| run.named("t"));
    let text: String = string
        .named("t")
        .chain(runs)
        .map(|part| part.text.as_str())
        .collect();
    if text.contains("_x00") {
        text.replace("_x000D_", "")
            .replace("_x000A_", "\n")
            .replace("_x005F_", "_")
    } else {
        text
    }
}
