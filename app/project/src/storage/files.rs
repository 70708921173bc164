//! Writing files atomically, and forcing them to the disk.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use nilas_formats::{Size, persist, write_atomically};
use serde::Serialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::{Error, Result};

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|error| Error::io(path, error))?;
    serde_json::from_str(&text).map_err(|error| Error::invalid(path, error))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    Ok(write_atomically(path, |file| Ok(serde_json::to_writer(file, value)?))?)
}

pub fn write_text(path: &Path, text: &str) -> Result<()> {
    Ok(write_atomically(path, |file| file.write_all(text.as_bytes()))?)
}

pub fn write_png(path: &Path, pixels: &[u8], size: Size, colour: ExtendedColorType) -> Result<()> {
    encode_png(path, (pixels, size, colour), CompressionType::Fast, FilterType::Up)
}

/// Writes greys that are mostly noise, which compression would hardly make smaller.
pub(crate) fn write_noisy_png(path: &Path, greys: &[u8], size: Size) -> Result<()> {
    encode_png(path, (greys, size, ExtendedColorType::L8), CompressionType::Uncompressed, FilterType::NoFilter)
}

/// The picture is encoded in memory, as the encoder would hide the kind of a disk's error.
fn encode_png(
    path: &Path,
    (pixels, size, colour): (&[u8], Size, ExtendedColorType),
    compression: CompressionType,
    filter: FilterType,
) -> Result<()> {
    let mut png = Vec::new();
    PngEncoder::new_with_quality(&mut png, compression, filter)
        .write_image(pixels, size.width as u32, size.height as u32, colour)
        .map_err(|error| Error::invalid(path, error))?;
    Ok(write_atomically(path, |file| file.write_all(&png))?)
}

/// Has `write` make the file under the temporary name that it is given, and gives the file its own name once it is on
/// the disk. If `write` makes no file, the old one stays.
pub fn write_durably<T, E: Into<Error>>(
    path: &Path,
    write: impl FnOnce(&Path) -> std::result::Result<T, E>,
) -> Result<T> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let named = std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(".").suffix(".partial").make_in(folder, |_| Ok(())));
    let temporary = named.map_err(|error| Error::io(path, error))?.into_temp_path();
    let under_its_own_name = |error: Error| match error {
        Error::File(error) if error.path == *temporary => error.cause.at(path).into(),
        other => other,
    };
    let value = write(&temporary).map_err(|error| under_its_own_name(error.into()))?;
    if temporary.exists() {
        sync_file(&temporary).map_err(under_its_own_name)?;
        persist(temporary, path).map_err(|error| Error::io(path, error))?;
        sync_folder(folder)?;
    }
    Ok(value)
}

pub fn copy_durably(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).map_err(|error| Error::io(from, error))?;
    write_durably(to, |path| write_atomically(path, |file| std::io::copy(&mut source, file).map(drop)))
}

pub fn sync_file(path: &Path) -> Result<()> {
    // Windows flushes only a file that is open for writing.
    let file = File::options().read(true).write(cfg!(windows)).open(path);
    file.and_then(|file| file.sync_all()).map_err(|error| Error::io(path, error))
}

/// Makes the names in a folder last. Windows and some network file systems have no such call.
pub fn sync_folder(path: &Path) -> Result<()> {
    match File::open(path).and_then(|folder| folder.sync_all()) {
        Err(error) if cfg!(unix) && !matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Err(Error::io(path, error))
        }
        _ => Ok(()),
    }
}

/// Forces a folder to the disk with all that it holds, before it is published by a rename.
pub fn sync_tree(root: &Path) -> Result<()> {
    WalkDir::new(root).contents_first(true).into_iter().try_for_each(|entry| match entry {
        Ok(entry) if entry.file_type().is_dir() => sync_folder(entry.path()),
        Ok(entry) if entry.file_type().is_file() => sync_file(entry.path()),
        Ok(_) => Ok(()),
        Err(error) => Err(Error::io(root, error.into())),
    })
}

/// Lists the files and links under a folder, by name. A folder that does not exist has none.
pub fn files_under(root: &Path) -> Result<Vec<PathBuf>> {
    let is_gone = |error: &walkdir::Error| error.io_error().is_some_and(|it| it.kind() == ErrorKind::NotFound);
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_map(|entry| match entry {
        Ok(entry) => (entry.depth() > 0 && !entry.file_type().is_dir()).then(|| Ok(entry.into_path())),
        Err(error) if is_gone(&error) => None,
        Err(error) => {
            let path = error.path().unwrap_or(root).to_owned();
            Some(Err(Error::io(&path, error.into())))
        }
    });
    entries.collect()
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(path, error)),
        _ => Ok(()),
    }
}
