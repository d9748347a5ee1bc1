//! Joins the glyphs that a page draws into spans of text.

use hayro_interpret::font::{Glyph, GlyphRun, PositionedGlyph};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect};
use hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
};

/// A glyph's own units to the size of its font.
const EM: f64 = 1000.0;
/// Gaps, as parts of the font's size: the least that parts two words, and two cells.
const WORD_GAP: f64 = 0.13;
const CELL_GAP: f64 = 1.0;

/// Text on one baseline with no wide gap in it. The page is turned so that it runs left to right.
pub struct Span {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// Quarter turns from upright.
    pub turns: u8,
}

impl Span {
    /// Adds text that follows closely on the same line, or else hands it back.
    pub fn join(&mut self, next: Self) -> Option<Self> {
        let (gap, size) = (next.left - self.right, self.size.max(next.size));
        if !(-0.6 * size..CELL_GAP * size).contains(&gap) {
            return Some(next);
        }
        if gap > WORD_GAP * size && !self.text.ends_with(' ') {
            self.text.push(' ');
        }
        self.text += &next.text;
        self.right = self.right.max(next.right);
        if next.size > self.size {
            (self.size, self.baseline) = (next.size, next.baseline);
        }
        None
    }

    pub fn is_level_with(&self, other: &Self) -> bool {
        self.turns == other.turns
            && (self.baseline - other.baseline).abs() < 0.5 * self.size.max(other.size)
    }
}

pub struct Collector {
    area: Rect,
    /// In the order in which they were drawn.
    pub spans: Vec<Span>,
    pub has_image: bool,
    glyphs: usize,
    unknown_glyphs: usize,
    /// The last glyph's code and place.
    last: Option<(u32, Point)>,
}

impl Collector {
    pub fn new(area: Rect) -> Self {
        Self {
            area,
            spans: Vec::new(),
            has_image: false,
            glyphs: 0,
            unknown_glyphs: 0,
            last: None,
        }
    }

    pub fn is_mostly_unknown(&self) -> bool {
        self.unknown_glyphs * 2 > self.glyphs
    }

    fn add(&mut self, glyph: &PositionedGlyph, to_page: Affine, is_vertical: bool) {
        let transform = to_page * glyph.transform();
        let origin = transform * Point::ZERO;
        let size = (transform * Point::new(0.0, EM) - origin).length();
        // Some programs make bold by drawing each glyph again, a hair's breadth away.
        let is_repeat =
            self.last
                .replace((glyph.char_code(), origin))
                .is_some_and(|(code, place)| {
                    code == glyph.char_code() && place.distance(origin) < 0.06 * size
                });
        if is_repeat || !size.is_normal() || !self.area.inflate(size, size).contains(origin) {
            return;
        }
        let text = self.letters(glyph);
        let width = match &**glyph {
            Glyph::Outline(glyph) => glyph.advance_width(),
            Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let (along, width) = match is_vertical {
            true => (Point::new(0.0, -EM), EM),
            false => (Point::new(EM, 0.0), width.map_or(EM / 2.0, f64::from)),
        };
        let direction = transform * along - origin;
        let (turns, left, baseline) = match (
            direction.x.abs() >= direction.y.abs(),
            direction.x + direction.y > 0.0,
        ) {
            (true, true) => (0, origin.x, origin.y),
            (false, true) => (1, origin.y, -origin.x),
            (true, false) => (2, -origin.x, -origin.y),
            (false, false) => (3, -origin.y, origin.x),
        };
        let right = left + direction.length() * width / EM;
        self.push(Span {
            text,
            left,
            right,
            baseline,
            size,
            turns,
        });
    }

    fn push(&mut self, span: Span) {
        let open = self
            .spans
            .last_mut()
            .filter(|open| open.is_level_with(&span));
        match open {
            // A space has no width here, so that a run of them still parts two cells.
            Some(open) if span.text.trim().is_empty() => {
                if !span.text.is_empty()
                    && !open.text.ends_with(' ')
                    && span.right - open.right > 0.1 * span.size
                {
                    open.text.push(' ');
                }
            }
            None if span.text.trim().is_empty() => {}
            Some(open) => {
                let apart = open.join(span);
                self.spans.extend(apart);
            }
            None => self.spans.push(span),
        }
    }

    fn letters(&mut self, glyph: &Glyph) -> String {
        self.glyphs += 1;
        match glyph.as_unicode() {
            Some(BfString::Char(ligature @ 'ﬀ'..='ﬆ')) => {
                ["ff", "fi", "fl", "ffi", "ffl", "st", "st"][ligature as usize - 'ﬀ' as usize]
                    .into()
            }
            Some(BfString::Char(c)) if c.is_control() => " ".into(),
            Some(BfString::Char(c)) => c.into(),
            Some(BfString::String(text)) => text.replace(char::is_control, " "),
            None => {
                self.unknown_glyphs += 1;
                char::REPLACEMENT_CHARACTER.into()
            }
        }
    }
}

impl Device<'_> for Collector {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        for glyph in run.glyphs() {
            self.add(
                glyph,
                props.transform,
                run.writing_mode() == WritingMode::Vertical,
            );
        }
    }

    fn draw_image(&mut self, _: Image<'_, '_>, _: ImageDrawProps<'_>) {
        self.has_image = true;
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'_>>, _: BlendMode) {}
    fn pop_transparency_group(&mut self) {}
}
