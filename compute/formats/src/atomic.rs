//! Writing a file so that its final name never shows half of it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use tempfile::TempPath;

use crate::{Cause, Result};

/// A rename is tried again after each of these pauses, in milliseconds, while another program holds the file.
const PAUSES_MS: [u64; 6] = [10, 40, 150, 400, 1400, 3000];

/// Writes under a temporary name in the same folder, which is made if need be, then renames. If `write` fails with an
/// `io::Error` that wraps a [`crate::Error`], the latter is returned.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    write_and_rename(path, write).map_err(|error| error.downcast().unwrap_or_else(|error| Cause::from(error).at(path)))
}

/// Writes atomically the bytes that `fill` hands over. If `fill` fails, nothing is written and its error is returned.
pub(crate) fn write_in_parts(
    path: &Path,
    fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let at_path = |error| Cause::from(error).at(path);
    write_atomically(path, |file| fill(&mut |bytes| file.write_all(bytes).map_err(at_path)).map_err(io::Error::other))
}

fn write_and_rename(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // `File::create_new` honours the umask, where tempfile's own files are private to their owner.
    let temporary =
        tempfile::Builder::new().prefix(".").suffix(".partial").make_in(folder, |name| File::create_new(name))?;
    let mut writer = BufWriter::new(temporary.as_file());
    write(&mut writer)?;
    writer.into_inner()?;
    persist(temporary.into_temp_path(), path)
}

/// Gives a temporary file its own name. Unlike tempfile's method, this replaces a file that is open on Windows too.
pub fn persist(mut temporary: TempPath, path: &Path) -> io::Result<()> {
    rename(&temporary, path).map(|()| temporary.disable_cleanup(true))
}

/// Renames a file or a folder. Windows refuses that while a virus scanner or a viewer has it open, so there it waits.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    let is_held =
        |error: &io::Error| cfg!(windows) && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION));
    retry_while(is_held, || std::fs::rename(from, to))
}

fn retry_while(is_passing: impl Fn(&io::Error) -> bool, mut attempt: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    for pause_ms in PAUSES_MS {
        match attempt() {
            Err(error) if is_passing(&error) => std::thread::sleep(Duration::from_millis(pause_ms)),
            outcome => return outcome,
        }
    }
    attempt()
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind::{NotFound, PermissionDenied};

    use super::*;

    #[test]
    fn a_held_file_is_waited_for_and_any_other_error_is_returned_at_once() {
        let outcome = |errors: &[io::ErrorKind]| {
            let mut errors = errors.iter();
            let attempt = || errors.next().map_or(Ok(()), |&kind| Err(kind.into()));
            retry_while(|error| error.kind() == PermissionDenied, attempt).map_err(|error| error.kind())
        };
        assert_eq!(outcome(&[PermissionDenied, PermissionDenied]), Ok(()));
        assert_eq!(outcome(&[PermissionDenied, NotFound]), Err(NotFound));
    }
}
