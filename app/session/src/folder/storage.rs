//! JSON, TOML and PNG files, written atomically, with errors that name them.

use std::io::{ErrorKind, Write};
use std::path::Path;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use nilas_formats::{Size, write_atomically};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

const TOML_LIMIT_MIB: u64 = 64;

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|error| Error::io(path, error))?;
    serde_json::from_str(&text).map_err(|error| Error::invalid(path, error))
}

/// Users edit these, so they are read however an editor has saved them.
pub(crate) fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = nilas_formats::text::read_text(path, TOML_LIMIT_MIB).map_err(|cause| cause.at(path))?;
    toml::from_str(&text).map_err(|error| Error::invalid(path, error.to_string().trim()))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(write_atomically(path, |file| Ok(serde_json::to_writer(file, value)?))?)
}

pub(crate) fn write_text(path: &Path, text: &str) -> Result<()> {
    Ok(write_atomically(path, |file| file.write_all(text.as_bytes()))?)
}

/// It is encoded in memory, as the encoder would hide the kind of a disk's error.
pub(crate) fn write_png(path: &Path, pixels: &[u8], size: Size, colour: ExtendedColorType) -> Result<()> {
    let mut png = Vec::new();
    PngEncoder::new_with_quality(&mut png, CompressionType::Fast, FilterType::Up)
        .write_image(pixels, size.width as u32, size.height as u32, colour)
        .map_err(|error| Error::invalid(path, error))?;
    Ok(write_atomically(path, |file| file.write_all(&png))?)
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(path, error)),
        _ => Ok(()),
    }
}
