//! Joins libFuzzer to the entry points of the property tests.

#[path = "../../compute/formats/tests/formats/properties/parsers/mod.rs"]
pub mod parsers;

use std::path::PathBuf;
use std::sync::LazyLock;

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    // Other threads would make coverage vary from run to run.
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let folder = std::env::temp_dir().join(format!("nilas-fuzz-{}", std::process::id()));
    std::fs::create_dir(&folder).unwrap();
    folder
});

pub fn feed(parser: parsers::Parser, bytes: &[u8]) {
    if let Err(error) = parser(&FOLDER, bytes) {
        assert!(error.path.starts_with(&*FOLDER), "{error}");
    }
}
