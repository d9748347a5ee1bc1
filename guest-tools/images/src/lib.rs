//! Makes an image fit for a model. It gets the bytes on stdin, and is granted nothing.
//!
//! The pixels are always encoded anew, so a provider never gets a damaged file, or the place and
//! time that a camera wrote into it.

use std::io::{self, Cursor, Read};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage};

const MOST_MEGAPIXELS: u64 = 64;
/// Providers scale anything larger down themselves.
const LONGEST_SIDE: u32 = 1568;
/// A larger PNG is a photograph, which JPEG suits better.
const PNG_BYTES: usize = 750_000;
const JPEG_QUALITY: u8 = 85;

wit_bindgen::generate!({
    path: "../../wit/parse",
    world: "image-parser",
});

struct Parser;
export!(Parser);

impl Guest for Parser {
    fn convert() -> Result<(String, String, String), String> {
        let mut content = Vec::new();
        io::stdin()
            .read_to_end(&mut content)
            .map_err(|error| error.to_string())?;
        let format = image::guess_format(&content).map_err(damaged)?;
        let reader = ImageReader::with_format(Cursor::new(&content), format);
        let mut decoder = reader.into_decoder().map_err(damaged)?;
        let (width, height) = decoder.dimensions();
        if u64::from(width) * u64::from(height) > MOST_MEGAPIXELS * 1_000_000 {
            return Err(format!(
                "it has {width}×{height} pixels, and the limit is {MOST_MEGAPIXELS} megapixels"
            ));
        }
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        let is_large = width.max(height) > LONGEST_SIDE;
        if is_large {
            image = image.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
        }
        image.apply_orientation(orientation);
        let (bytes, sent_as) = encode(&on_white(image), format).map_err(damaged)?;
        let remark = if is_large { ", scaled down" } else { "" };
        let description = format!("{}, {width}×{height} pixels{remark}", format.to_mime_type());
        Ok((
            description,
            sent_as.to_mime_type().into(),
            STANDARD.encode(bytes),
        ))
    }
}

/// Some providers take transparent for black, which would hide black lettering.
fn on_white(image: DynamicImage) -> RgbImage {
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|colour| (255 - (255 - colour) * alpha / 255) as u8))
    })
}

fn encode(image: &RgbImage, original: ImageFormat) -> Result<(Vec<u8>, ImageFormat), ImageError> {
    let mut bytes = Vec::new();
    if original != ImageFormat::Jpeg {
        image.write_with_encoder(image::codecs::png::PngEncoder::new(&mut bytes))?;
        if bytes.len() <= PNG_BYTES {
            return Ok((bytes, ImageFormat::Png));
        }
        bytes.clear();
    }
    image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
    Ok((bytes, ImageFormat::Jpeg))
}

fn damaged(error: ImageError) -> String {
    format!("it is damaged: {error}")
}
