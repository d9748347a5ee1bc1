//! Work on bytes and text that libraries do better than JavaScript: encodings, hashes, compression, URLs.

use std::io::Read;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use boa_engine::object::builtins::{AlignedVec, JsArrayBuffer, JsUint8Array};
use boa_engine::value::{TryFromJs, TryIntoJs};
use boa_engine::{Context, JsError, JsResult, JsString, JsValue, js_error};
use encoding_rs::Encoding;
use flate2::{Compression, read};
use sha2::Digest;
use url::{Url, quirks};

use crate::{Primitives, primitives};

/// As lenient in decoding as Node's.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// From JavaScript, a Uint8Array or a string as UTF-8. To JavaScript, an ArrayBuffer.
pub struct Bytes(pub Vec<u8>);

impl TryFromJs for Bytes {
    fn try_from_js(value: &JsValue, context: &mut Context) -> JsResult<Self> {
        if let Some(text) = value.as_string() {
            return Ok(Self(text.to_std_string_lossy().into_bytes()));
        }
        let array = JsUint8Array::try_from_js(value, context).map_err(|_| {
            js_error!(TypeError: "The data must be a string, a Buffer or a Uint8Array. Received {}", value.type_of())
        })?;
        array.to_vec(context).map(Self)
    }
}

impl TryIntoJs for Bytes {
    fn try_into_js(&self, context: &mut Context) -> JsResult<JsValue> {
        JsArrayBuffer::from_byte_block(AlignedVec::from_slice(0, &self.0), context).map(Into::into)
    }
}

pub fn primitives(context: &mut Context) -> Primitives {
    primitives!(context, {
        encode: |bytes: Bytes| bytes,
        decode: decode,
        encodingName: |label: String| encoding(&label).map(|found| found.name().to_lowercase()),
        toBase64: |Bytes(bytes): Bytes| BASE64.encode(bytes),
        fromBase64: |text: String| BASE64.decode(text).map(Bytes).map_err(JsError::from_rust),
        hash: hash,
        random: random,
        zlib: zlib,
        parseUrl: parse_url,
        changeUrl: change_url,
    })
}

fn encoding(label: &str) -> JsResult<&'static Encoding> {
    Encoding::for_label(label.as_bytes())
        .ok_or_else(|| js_error!(RangeError: "The \"{}\" encoding is not supported", label))
}

/// The text, and whether any bytes had to be replaced.
fn decode(Bytes(bytes): Bytes, label: String) -> JsResult<(JsString, bool)> {
    let (text, replaced) = encoding(&label)?.decode_without_bom_handling(&bytes);
    Ok((JsString::from(&*text), replaced))
}

fn hash(algorithm: String, Bytes(bytes): Bytes) -> JsResult<Bytes> {
    Ok(Bytes(match algorithm.as_str() {
        "md5" => md5::Md5::digest(bytes).to_vec(),
        "sha1" => sha1::Sha1::digest(bytes).to_vec(),
        "sha256" => sha2::Sha256::digest(bytes).to_vec(),
        "sha384" => sha2::Sha384::digest(bytes).to_vec(),
        "sha512" => sha2::Sha512::digest(bytes).to_vec(),
        _ => {
            return Err(
                js_error!(Error: "Digest method not supported. There are md5, sha1, sha256, sha384 and sha512."),
            );
        }
    }))
}

fn random(length: u32) -> JsResult<Bytes> {
    let mut bytes = vec![0; length as usize];
    getrandom::fill(&mut bytes).map_err(JsError::from_rust)?;
    Ok(Bytes(bytes))
}

fn zlib(operation: String, Bytes(bytes): Bytes, level: u32) -> JsResult<Bytes> {
    let (input, level) = (bytes.as_slice(), Compression::new(level.min(9)));
    let mut reader: Box<dyn Read> = match operation.as_str() {
        "gzip" => Box::new(read::GzEncoder::new(input, level)),
        "gunzip" => Box::new(read::MultiGzDecoder::new(input)),
        "deflate" => Box::new(read::ZlibEncoder::new(input, level)),
        "inflate" => Box::new(read::ZlibDecoder::new(input)),
        "deflateRaw" => Box::new(read::DeflateEncoder::new(input, level)),
        _ => Box::new(read::DeflateDecoder::new(input)),
    };
    let mut output = Vec::new();
    reader
        .read_to_end(&mut output)
        .map_err(JsError::from_rust)?;
    Ok(Bytes(output))
}

/// The parts of a URL by their names in the URL standard; nothing if it is invalid.
fn parse_url(text: String, base: Option<String>) -> Option<Vec<(&'static str, String)>> {
    let base = base.as_deref().map(Url::parse).transpose().ok()?;
    let url = Url::options().base_url(base.as_ref()).parse(&text).ok()?;
    Some(vec![
        ("href", quirks::href(&url).into()),
        ("origin", quirks::origin(&url)),
        ("protocol", quirks::protocol(&url).into()),
        ("username", quirks::username(&url).into()),
        ("password", quirks::password(&url).into()),
        ("host", quirks::host(&url).into()),
        ("hostname", quirks::hostname(&url).into()),
        ("port", quirks::port(&url).into()),
        ("pathname", quirks::pathname(&url).into()),
        ("search", quirks::search(&url).into()),
        ("hash", quirks::hash(&url).into()),
    ])
}

/// A value that does not suit the part is ignored, as the URL standard says.
fn change_url(href: String, part: String, value: String) -> JsResult<String> {
    let mut url = Url::parse(&href).map_err(JsError::from_rust)?;
    match part.as_str() {
        "href" => return Ok(value),
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => {}
    }
    Ok(url.into())
}
