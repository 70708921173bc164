//! Snapshots for the user to take away. They go to `exports/` in the results folder, and replace nothing.

use std::io::Write;
use std::path::PathBuf;

use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use nilas_formats::{Size, write_atomically};

use crate::folder::{rewrite_lists, write_text};
use crate::{Error, Figure, ItemStatus, Progress, Result, ResultsFolder, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    /// The list of accepted micrographs as it is now.
    Accepted,
    /// Every input with its verdict and its figures, as CSV.
    Table,
}

impl Export {
    pub fn write(self, folder: &ResultsFolder) -> Result<PathBuf> {
        let (path, text) = match self {
            Self::Accepted => {
                rewrite_lists(folder)?;
                let list = folder.ctf_list();
                if !list.exists() {
                    return Err(Error::Unfit(
                        "there is no list of accepted micrographs until the CTF is fitted".into(),
                    ));
                }
                (
                    free_path(folder, "accepted", "star"),
                    std::fs::read_to_string(&list).map_err(|it| Error::io(&list, it))?,
                )
            }
            Self::Table => (free_path(folder, "micrographs", "csv"), table(&Status::read(folder.path())?)),
        };
        write_text(&path, &text).map(|()| path)
    }
}

/// A picture of the micrograph of this name, with four bytes a pixel.
pub fn export_view(folder: &ResultsFolder, name: &str, size: Size, rgba: &[u8]) -> Result<PathBuf> {
    let path = free_path(folder, name.rsplit('/').next().unwrap_or(name), "png");
    write_atomically(&path, |file| {
        let written = PngEncoder::new(&mut *file).write_image(
            rgba,
            size.width as u32,
            size.height as u32,
            ExtendedColorType::Rgba8,
        );
        written.map_err(std::io::Error::other).and_then(|()| file.flush())
    })?;
    Ok(path)
}

fn free_path(folder: &ResultsFolder, stem: &str, extension: &str) -> PathBuf {
    let path = |number: usize| folder.path().join("exports").join(format!("{stem}_{number}.{extension}"));
    (1..).map(path).find(|path| !path.exists()).expect("numbers do not run out")
}

fn table(status: &Status) -> String {
    let line = |item: &ItemStatus| {
        let verdict = match item.state {
            Progress::Done if item.accepted => "accepted",
            Progress::Done => "rejected",
            Progress::Failed => "failed",
            Progress::Pending => "pending",
        };
        let figures = Figure::ALL.map(|it| item.figures.get(&it).map(f64::to_string).unwrap_or_default()).join(",");
        format!(
            "{},{verdict},{figures},{}\n",
            as_text(&item.input),
            as_text(item.reason.as_deref().unwrap_or_default())
        )
    };
    let heading = format!("input,verdict,{},reason\n", Figure::ALL.map(Figure::name).join(","));
    [heading].into_iter().chain(status.items.iter().map(line)).collect()
}

/// Quoted, and marked where a spreadsheet would take it for a formula.
fn as_text(text: &str) -> String {
    let mark = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    format!("\"{mark}{}\"", text.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_a_spreadsheet() {
        assert_eq!(as_text("=1,\"2\""), "\"'=1,\"\"2\"\"\"");
    }

    #[test]
    fn a_second_view_does_not_replace_the_first() {
        let root = tempfile::tempdir().unwrap();
        let save = |rgba: [u8; 4]| export_view(&ResultsFolder::at(root.path()), "A/b", Size::square(1), &rgba).unwrap();
        let paths = [save([10, 10, 10, 255]), save([20, 20, 20, 255])];
        assert_eq!(paths.map(|path| crate::read_picture(&path, 1).unwrap().pixels), [[10.0], [20.0]]);
    }
}
