//! Clearing away the temporary files of a run that was killed.

use std::path::Path;

use super::{OWN_ENTRIES, ResultsFolder};

impl ResultsFolder {
    /// No other run may be at work. A file that cannot be deleted does no harm, and stays.
    pub(crate) fn clear_leftovers(&self) {
        clear(&self.0, &|name| OWN_ENTRIES.contains(&name));
    }
}

fn clear(folder: &Path, is_ours: &dyn Fn(&str) -> bool) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if is_ours(&name) {
                clear(&entry.path(), &|_| true);
            }
        } else if is_temporary(&name) || (is_ours(&name) && name.starts_with(".new.")) {
            std::fs::remove_file(entry.path()).ok();
        }
    }
}

/// As `write_atomically` names it. The folder may hold the user's files too.
fn is_temporary(name: &str) -> bool {
    let random = name.strip_prefix('.').and_then(|rest| rest.strip_suffix(".partial"));
    random.is_some_and(|random| random.len() == 6 && random.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
