//! Paths from the user: typed, or chosen in the desktop's own dialog.

use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;

use egui::Context;
use rfd::FileDialog;

use crate::background::spawn;

/// It waits for the user on a thread of its own.
pub struct Dialog<T>(Option<Receiver<Option<T>>>);

impl<T> Default for Dialog<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Dialog<T> {
    pub fn open(&mut self, context: &Context, ask: impl FnOnce(FileDialog) -> Option<T> + Send + 'static) {
        self.0 = Some(spawn(context, |postbox| postbox.send(ask(FileDialog::new()))));
    }

    /// Once.
    pub fn answer(&self) -> Option<T> {
        self.0.as_ref()?.try_recv().ok()?
    }
}

/// File managers copy a path with quotes round it, and `~` is what a shell would take.
pub fn typed_path(text: &str) -> PathBuf {
    let unquoted = ['"', '\''].into_iter().find_map(|quote| text.trim().strip_prefix(quote)?.strip_suffix(quote));
    let path = Path::new(unquoted.unwrap_or(text.trim()));
    path.strip_prefix("~").ok().zip(dirs::home_dir()).map_or(path.to_owned(), |(rest, home)| home.join(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_path_loses_its_quotes() {
        assert_eq!(typed_path(" \"/data/grid 1\" "), Path::new("/data/grid 1"));
        assert_eq!(typed_path("~grid"), Path::new("~grid"));
    }
}
