//! Telling a whole file from one that was emptied, cut short or filled with zeros, by reading a few blocks of it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use nilas_formats::images::ImageFile;

use crate::Digest;

const BLOCK_BYTES: u64 = 1024;
/// The blocks are spread evenly from the first byte to the last.
const BLOCKS: u64 = 8;
/// This byte of an MRC header is 1 for a map, and 0 for images.
const SPACE_GROUP_BYTE: usize = 88;

/// Judges any file that Nilas writes, by its extension.
pub fn is_whole(path: &Path) -> bool {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("mrc" | "mrcs") => has_whole_images(path) && holds(path, has_pixels),
        Some("star") => star_is_whole(path),
        Some("json") => holds(path, |blocks| is_text(blocks) && (ends_with(blocks, b"}") || ends_with(blocks, b"]"))),
        Some("png") => holds(path, |blocks| ends_with(blocks, b"IEND\xae\x42\x60\x82")),
        _ => holds(path, |blocks| !blocks.iter().all(is_zero)),
    }
}

/// Judges images that hold noise everywhere, in which any run of zeros is damage.
pub fn is_whole_noise(path: &Path) -> bool {
    has_whole_images(path) && holds(path, |blocks| !blocks.iter().any(is_zero))
}

/// Tells whether the file has a header, and is as long as that says.
pub fn has_whole_images(path: &Path) -> bool {
    ImageFile::open(path).is_ok()
}

/// Every block that Nilas writes ends in a blank line, which a cut row does not.
pub(crate) fn star_is_whole(path: &Path) -> bool {
    let has_last_block = |blocks: &[Vec<u8>]| {
        let tail = String::from_utf8_lossy(&blocks[blocks.len() - 1]);
        let last_line = tail.trim_end().lines().next_back().unwrap_or("#");
        tail.ends_with("\n\n") && !last_line.starts_with("# version") && !is_block_name(last_line)
    };
    holds(path, |blocks| is_text(blocks) && has_last_block(blocks))
}

/// Hashes blocks from all over a file, which tells one movie from another wherever it lies.
pub(crate) fn sample_digest(path: &Path) -> io::Result<Digest> {
    Ok(Digest::of_bytes(&sample(path)?.concat()))
}

/// A mask may be zero wherever it is sampled, so a map is judged by its header alone.
fn has_pixels(blocks: &[Vec<u8>]) -> bool {
    blocks[0].get(SPACE_GROUP_BYTE) == Some(&1) || !blocks[1..].iter().all(is_zero)
}

fn is_block_name(line: &str) -> bool {
    line.starts_with("data_") && !line.contains(' ')
}

fn holds(path: &Path, test: impl Fn(&[Vec<u8>]) -> bool) -> bool {
    sample(path).is_ok_and(|blocks| test(&blocks))
}

fn sample(path: &Path) -> io::Result<Vec<Vec<u8>>> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let read = |index: u64| {
        let mut block = vec![0; BLOCK_BYTES.min(length) as usize];
        file.seek(SeekFrom::Start((length - block.len() as u64) * index / (BLOCKS - 1)))?;
        file.read_exact(&mut block).map(|()| block)
    };
    (0..BLOCKS).map(read).collect()
}

fn is_zero(block: &impl AsRef<[u8]>) -> bool {
    block.as_ref().iter().all(|&byte| byte == 0)
}

fn is_text(blocks: &[Vec<u8>]) -> bool {
    blocks.iter().all(|block| !block.contains(&0))
}

fn ends_with(blocks: &[Vec<u8>], end: &[u8]) -> bool {
    blocks[blocks.len() - 1].ends_with(end)
}

#[cfg(test)]
mod tests {
    use nilas_formats::images::mrc::{self, Precision};
    use nilas_formats::text::coordinates::{self, Pick};
    use nilas_formats::{Image, Size};

    use super::*;

    #[test]
    fn no_cut_or_zeroed_file_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let [star, image] = ["a.star", "a.mrc"].map(|name| folder.path().join(name));
        coordinates::write(&star, &[Pick::default(); 3]).unwrap();
        mrc::write(&image, &[&Image::from_fn(Size::square(64), |x, _| 1.0 + x as f32)], 1.0, Precision::F32).unwrap();
        for (path, step) in [(star, 1), (image, 997)] {
            let whole = std::fs::read(&path).unwrap();
            assert!(is_whole(&path));
            for length in (0..whole.len()).step_by(step) {
                std::fs::write(&path, &whole[..length]).unwrap();
                assert!(!is_whole(&path), "{length} bytes of {}", path.display());
            }
            std::fs::write(&path, vec![0; whole.len()]).unwrap();
            assert!(!is_whole(&path));
        }
    }
}
