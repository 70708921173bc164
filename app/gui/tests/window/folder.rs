//! A temporary folder with simulated movies in `Movies`, whose results the app puts in `Movies-results`.

use std::path::{Path, PathBuf};

use nilas_formats::Size;
use nilas_formats::text::star::StarFile;
use nilas_gui::Opening;
use nilas_session::{ResultsFolder, Selection};
use nilas_stages::simulate::{Recipe, write_dataset};
use tempfile::TempDir;

use crate::driver::Window;

pub const CTF_LIST: &str = "Movies-results/micrographs_ctf.star";

pub struct Folder(TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// They are about the least that still shows Thon rings and motion.
    pub fn with_movies(count: usize) -> Self {
        let (size, defocus_a) = (Size::new(896, 640), [9000.0, 15_000.0]);
        let recipe = Recipe { size, frames: 8, pixel_size_a: 1.5, total_dose: 40.0, defocus_a, ..Recipe::default() };
        let folder = Self::empty();
        write_dataset(&recipe, count, folder.0.path(), |_| ()).unwrap();
        folder
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// On the start page, at the least size that the guide promises.
    pub fn window(&self) -> Window {
        Window::new(&self.path("home"), egui::vec2(1280.0, 720.0), None)
    }

    pub fn open(&self, path: &str) -> Window {
        Window::new(&self.path("home"), egui::vec2(1280.0, 720.0), Some(Opening::Paths(vec![self.path(path)])))
    }

    /// One dropped folder and one click.
    pub fn start(&self) -> Window {
        let mut window = self.window();
        window.drop_path(&self.path("Movies"));
        window.wait_for("Ready");
        window.until_ctf_is_last();
        window.click("Start");
        window
    }

    pub fn processed(&self) -> Window {
        let mut window = self.start();
        window.wait_for("Finished");
        window
    }

    pub fn results(&self) -> ResultsFolder {
        ResultsFolder::open(&self.path("Movies-results")).unwrap()
    }

    pub fn selection(&self) -> Selection {
        Selection::read(&self.results()).unwrap()
    }

    pub fn column(&self, star: &str, block: &str, label: &str) -> Vec<String> {
        let star = StarFile::read(&self.path(star)).unwrap();
        let Some(block) = star.block(block) else { return Vec::new() };
        (0..block.row_count()).map(|row| block.required_column(label).unwrap().text(row).to_owned()).collect()
    }

    /// The numbers of the movies in a list, whose micrographs must all be there.
    pub fn listed(&self, star: &str) -> Vec<usize> {
        let number = |path: &String| {
            assert!(self.path(path).is_file(), "{path}");
            Path::new(path).file_stem().unwrap().to_str().unwrap().trim_start_matches("movie_").parse().unwrap()
        };
        self.column(star, "micrographs", "rlnMicrographName").iter().map(number).collect()
    }

    pub fn text(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }
}

impl Window {
    /// The stages that learn take too long for a test of the window.
    pub fn until_ctf_is_last(&mut self) {
        self.click("Last stage");
        self.click("ctf");
    }
}

pub fn name(number: usize) -> String {
    format!("Movies/movie_{number:05}")
}
