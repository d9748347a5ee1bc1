//! PDF. A page holds only glyphs and their places, so words, lines and tables are worked out from those.

mod glyphs;
mod lines;
mod tables;

use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use hayro_interpret::kurbo::Rect;
use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, TransformExt, interpret_page,
};

use crate::output::{ENCRYPTED, Output, Result, Stop};
use glyphs::Collector;

pub fn write(content: Vec<u8>, output: &mut Output) -> Result {
    let pdf = Pdf::new(content).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Stop::failed(ENCRYPTED),
        LoadPdfError::Invalid => Stop::damaged("it is not a whole PDF"),
    })?;
    let (pages, cache) = (pdf.pages(), InterpreterCache::new());
    if pages.is_empty() {
        return Err(Stop::damaged("it has no pages"));
    }
    // Marks wait for the first text, so that a document that is all scans gets one message.
    let (mut marks, mut has_text, mut has_scans) = (Vec::new(), false, false);
    for (page, number) in pages.iter().zip(1..) {
        let (width, height) = page.render_dimensions();
        let area = Rect::new(0.0, 0.0, width.into(), height.into());
        let upright = page.initial_transform(true).to_kurbo();
        let mut found = Collector::new(area);
        let mut context = Context::new(
            upright,
            area,
            &cache,
            pdf.xref(),
            InterpreterSettings::default(),
        );
        interpret_page(page, &mut context, &mut found);

        let is_scan = found.spans.is_empty() && found.has_image;
        let remark = if is_scan {
            ": an image with no text, such as a scan"
        } else if found.is_mostly_unknown() {
            ": its fonts do not say which letters they draw"
        } else if page.raw().contains_key(b"Contents".as_slice()) && page.page_stream().is_none() {
            ": damaged"
        } else {
            ""
        };
        marks.push(format!("[Page {number} of {}{remark}]", pages.len()));
        has_scans |= is_scan;
        has_text |= !found.spans.is_empty();
        if has_text {
            marks.drain(..).try_for_each(|mark| output.block(&mark))?;
        }
        for column in lines::in_reading_order(found.spans) {
            tables::write(&column, output)?;
        }
    }
    if has_scans && !has_text {
        return Err(Stop::failed(
            "it is scanned: its pages are images with no text, and there is no OCR here",
        ));
    }
    marks.iter().try_for_each(|mark| output.block(mark))
}
