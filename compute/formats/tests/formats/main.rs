//! The formats, through the crate's public interface and real files.

mod images;
mod properties;
mod text;
