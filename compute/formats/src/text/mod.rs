//! Files that hold text: STAR, sidecars, defect lists and atomic models.

pub mod atoms;
pub mod defects;
pub mod relion;
pub mod sidecar;
mod source;
pub mod star;
