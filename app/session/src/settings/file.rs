//! `settings.toml`: written into every results folder, and taken back by `--settings`.

use std::path::Path;

use super::Settings;
use crate::folder::{FORMAT_VERSION, check_format_version, read_toml, write_text};
use crate::{Error, PickThreshold, Result, Selection};

const VERSION_KEY: &str = "format_version";

impl Settings {
    /// Keys may be spelled as flags are, with hyphens.
    pub fn read(path: &Path) -> Result<Self> {
        let mut table = toml::Table::new();
        for (key, value) in read_toml::<toml::Table>(path)? {
            if value.as_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
                return Err(Error::invalid(path, format!("{key} is not UTF-8; save the file in that encoding")));
            }
            if table.insert(key.replace('-', "_"), value).is_some() {
                return Err(Error::invalid(path, format!("{key} is given twice, with - and with _")));
            }
        }
        if let Some(version) = table.remove(VERSION_KEY) {
            check_format_version(path, version.try_into().map_err(|error| Error::invalid(path, error))?)?;
        }
        table.try_into().map_err(|error| Error::invalid(path, error.to_string().trim().replace('\n', " ")))
    }

    /// So that a folder's settings, taken back, do not undo what has been selected since its last run.
    pub(crate) fn replace_selection(path: &Path, selection: &Selection) -> Result<()> {
        let text = std::fs::read_to_string(path).map_err(|error| Error::io(path, error))?;
        let notes: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("# ")).map(str::to_owned).collect();
        Self::read(path)?.with_selection(selection).write(path, &notes)
    }

    pub(crate) fn with_selection(self, selection: &Selection) -> Self {
        let pick_threshold = selection.pick_threshold.map(PickThreshold::Score);
        Self { accept: Some(selection.accept.clone()), pick_threshold, ..self }
    }

    /// `notes` follow as comments.
    pub(crate) fn write(&self, path: &Path, notes: &[String]) -> Result<()> {
        let keys = toml::to_string(self).map_err(|error| Error::invalid(path, error))?;
        let notes: String = notes.iter().map(|note| format!("# {}\n", note.replace(char::is_control, " "))).collect();
        write_text(path, &format!("{VERSION_KEY} = {FORMAT_VERSION}\n\n{keys}\n{notes}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: impl AsRef<[u8]>) -> Result<Settings> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Settings::read(file.path())
    }

    #[test]
    fn a_file_typed_on_windows_is_read() {
        let text = "pixel-size = 0.83 # Å\r\nvoltage = 300\r\naccept = ['ctf-fit<6']\r\n";
        let marked = format!("\u{feff}{text}");
        let utf_16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin_1 = text.chars().map(|letter| letter as u8).collect();
        for bytes in [utf_16, latin_1, marked.into_bytes()] {
            let settings = read(bytes).unwrap();
            assert_eq!((settings.pixel_size, settings.voltage), (Some(0.83), Some(300.0)));
            assert_eq!(settings.accept, Some(vec!["ctf-fit<6".parse().unwrap()]));
        }
    }

    #[test]
    fn a_value_in_doubt_is_refused_with_its_key() {
        assert!(read("pixel-size = 1\npixel_size = 2").unwrap_err().to_string().contains("pixel_size is given twice"));
        assert!(read(b"gain = 'gr\xf6\xdfe.mrc'").unwrap_err().to_string().contains("gain is not UTF-8"));
    }

    #[test]
    fn a_misspelt_key_and_a_newer_format_are_refused() {
        assert!(read("pixelsize = 1").unwrap_err().to_string().contains("pixelsize"));
        assert!(read("format_version = 99\nnew_key = 1").unwrap_err().to_string().contains("format version 99"));
    }
}
