//! Files that hold text: STAR, sidecars, coordinates, defect lists and atomic models.

pub mod atoms;
pub mod coordinates;
pub mod defects;
pub mod relion;
pub mod sidecar;
mod source;
pub mod star;

pub use source::read_text;
