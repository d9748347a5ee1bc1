//! PPTX: each slide's title, its other shapes in PowerPoint's reading order, and the speaker's notes.

use guest_common::table;

use super::cells::general;
use super::package::{Package, Relations};
use super::xml::Element;
use crate::output::{Output, Result, Stop};

/// Of a chart, whose points are numbered by the file.
const MOST_POINTS: usize = 10_000;

pub fn write(package: &Package, main: &str, output: &mut Output) -> Result {
    let parts = package.relations(main)?;
    // Sections list the slides again, further on.
    let lists = package.all([main], &["sldIdLst"])?;
    let slides = lists.first().map_or(&[][..], |list| &list.children);
    for (slide, number) in slides.iter().zip(1..) {
        let part = parts
            .target(slide, "id")
            .ok_or_else(|| Stop::damaged(format!("slide {number} is missing")))?;
        let relations = package.relations(part)?;
        package.each(part, &["sld"], |slide| {
            let is_hidden = matches!(slide.attribute("show").as_deref(), Some("0" | "false"));
            let remark = if is_hidden { ", hidden" } else { "" };
            output.block(&format!("[Slide {number} of {}{remark}]", slides.len()))?;
            let mut shapes = slide.find(&["sp", "graphicFrame", "pic"]);
            shapes.sort_by_key(|shape| !is_title(shape));
            shapes
                .into_iter()
                .try_for_each(|shape| output.block(&text(shape, package, &relations)?))
        })?;
        for shape in package.all(relations.of_kind("notesSlide"), &["sp"])? {
            let notes = paragraphs(&shape);
            if !notes.is_empty() && matches!(role(&shape).as_deref(), Some("body") | None) {
                output.block(&format!("[Notes] {notes}"))?;
            }
        }
    }
    Ok(())
}

fn role(shape: &Element) -> Option<String> {
    Some(shape.at("nvSpPr/nvPr/ph")?.attribute("type")?.into())
}

fn is_title(shape: &Element) -> bool {
    matches!(role(shape).as_deref(), Some("title" | "ctrTitle"))
}

fn text(shape: &Element, package: &Package, relations: &Relations) -> Result<String> {
    let Some(content) = shape.find(&["tbl", "chart", "relIds"]).pop() else {
        let text = paragraphs(shape);
        return Ok(match shape.name() {
            "pic" => "[Image]".into(),
            _ if is_title(shape) && !text.is_empty() => format!("# {}", text.replace('\n', " ")),
            _ => text,
        });
    };
    let texts =
        |elements: Vec<Element>, text: fn(&Element) -> String| elements.iter().map(text).collect();
    Ok(match content.name() {
        "chart" => texts(
            package.all(relations.target(content, "id"), &["chart"])?,
            chart,
        ),
        "relIds" => texts(
            package.all(relations.target(content, "dm"), &["ptLst"])?,
            paragraphs,
        ),
        _ => {
            let cells = |row: &Element| row.named("tc").map(paragraphs).collect();
            table::whole(&content.named("tr").map(cells).collect::<Vec<_>>())
        }
    })
}

fn paragraphs(parent: &Element) -> String {
    let paragraph = |paragraph: &Element| {
        let parts = paragraph.find(&["t", "br"]).into_iter();
        let text: String = parts
            .map(|part| {
                if part.name() == "br" {
                    "\n"
                } else {
                    &part.text
                }
            })
            .collect();
        let level = paragraph
            .at("pPr")
            .and_then(|settings| settings.number("lvl"));
        (!text.trim().is_empty()).then(|| "  ".repeat(level.unwrap_or(0).min(8)) + &text)
    };
    parent
        .find(&["p"])
        .into_iter()
        .filter_map(paragraph)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The data that the chart last showed: a row of categories, and a row for each series.
fn chart(chart: &Element) -> String {
    let mut rows = Vec::new();
    for series in chart.find(&["ser"]) {
        let row = |name: String, paths: [&str; 2]| {
            let values = paths.iter().find_map(|path| series.at(path)).map(points);
            [vec![name], values.unwrap_or_default()].concat()
        };
        let categories = row(String::new(), ["cat", "xVal"]);
        if rows.first() != Some(&categories) {
            rows.push(categories);
        }
        let name = series
            .at("tx")
            .and_then(|name| Some(name.find(&["v"]).first()?.text.clone()));
        rows.push(row(name.unwrap_or_default(), ["val", "yVal"]));
    }
    let title = chart.at("title").map(paragraphs).unwrap_or_default();
    format!(
        "{}\n\n{}",
        format!("[Chart] {title}").trim_end(),
        table::whole(&rows)
    )
}

fn points(data: &Element) -> Vec<String> {
    let is_numeric = !data.find(&["numCache", "numLit"]).is_empty();
    let mut points = Vec::new();
    for point in data.find(&["pt"]) {
        if let (Some(index @ ..MOST_POINTS), Some(value)) = (point.number("idx"), point.at("v")) {
            points.resize(points.len().max(index + 1), String::new());
            points[index] = value
                .text
                .parse()
                .ok()
                .filter(|_| is_numeric)
                .map_or_else(|| value.text.clone(), general);
        }
    }
    points
}
