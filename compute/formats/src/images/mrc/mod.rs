//! MRC2014 and the variants that IMOD, SerialEM and Thermo Fisher write.

mod bytes;
mod extended;
mod map;
mod read;
mod write;

pub use map::{MAX_MAP_SIDE, MapFile, read_volume};
pub(super) use read::{byte_order, has_signature, open};
pub use write::{Precision, write, write_in_parts, write_movie, write_volume};

pub(super) const HEADER_BYTES: usize = 1024;
const SIGNATURE: &[u8] = b"MAP ";
/// A label has this length, at which longer text is cut off.
pub const LABEL_BYTES: usize = 80;
/// Files that Nilas wrote carry this label. In them a pixel size of 1 Å is real, and not a placeholder.
const OWN_LABEL: &str = "Written by Nilas";
/// This stamp in the header says that IMOD's flags after it are valid.
const IMOD_STAMP: i32 = 1_146_047_817;
const IMOD_SIGNED_BYTES: i32 = 1;

/// The fields lie at these byte offsets in the header.
mod field {
    pub const DIMENSIONS: usize = 0;
    pub const MODE: usize = 12;
    pub const STARTS: usize = 16;
    pub const SAMPLING: usize = 28;
    pub const CELL_LENGTHS: usize = 40;
    pub const CELL_ANGLES: usize = 52;
    pub const AXES: usize = 64;
    pub const MINIMUM: usize = 76;
    pub const MAXIMUM: usize = 80;
    pub const MEAN: usize = 84;
    pub const SPACE_GROUP: usize = 88;
    pub const EXTENDED_BYTES: usize = 92;
    pub const EXTENDED_TYPE: usize = 104;
    pub const VERSION: usize = 108;
    pub const SERIALEM_RECORD_BYTES: usize = 128;
    pub const SERIALEM_ITEMS: usize = 130;
    pub const IMOD_STAMP: usize = 152;
    pub const IMOD_FLAGS: usize = 156;
    pub const ORIGIN: usize = 196;
    pub const SIGNATURE: usize = 208;
    pub const MACHINE_STAMP: usize = 212;
    pub const DEVIATION: usize = 216;
    pub const LABEL_COUNT: usize = 220;
    pub const LABELS: usize = 224;
}
