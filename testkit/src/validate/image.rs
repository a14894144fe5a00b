//! Inline images.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::node::{Checked, Node};
use crate::Image;

const MAX_DATA_URL_BYTES: usize = 20 << 20;

pub(super) fn from_base64(at: &Node, media_type: &str, data: &str, max_encoded_bytes: usize) -> Checked<Image> {
    at.require(data.len() <= max_encoded_bytes, format!("image exceeds the maximum of {max_encoded_bytes} bytes"))?;
    let bytes = STANDARD.decode(data).map_err(|_| at.reject("invalid base64 data"))?;
    let matches_type = match media_type {
        "image/png" => bytes.starts_with(b"\x89PNG\r\n\x1a\n"),
        "image/jpeg" => bytes.starts_with(b"\xff\xd8\xff"),
        "image/gif" => bytes.starts_with(b"GIF8"),
        "image/webp" => bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP"),
        _ => return Err(at.reject(format!("unsupported image type '{media_type}'"))),
    };
    at.require(matches_type, format!("image does not match the provided media type {media_type}"))?;
    Ok(Image { media_type: media_type.to_owned(), bytes })
}

pub(super) fn from_data_url(url: &Node) -> Checked<Image> {
    let parts = url.text()?.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, data) = parts.ok_or_else(|| url.reject("expected a base64 data URL"))?;
    from_base64(url, media_type, data, MAX_DATA_URL_BYTES)
}
