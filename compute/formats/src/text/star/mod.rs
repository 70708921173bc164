//! STAR files, as RELION and the programs around it write them.
//!
//! Labels are given without their leading underscore: `rlnVoltage`.

mod parse;
mod write;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use write::{StarWriter, Value, check_path};

use super::source::{self, at_line, read_text};
use crate::{Cause, Error, Result};

/// Keeps every offset within 32 bits, even where decoding triples the length.
const LIMIT_MIB: u64 = 1300;

/// A file's text, and four bytes for each value to say where it starts. Values are parsed when they are asked for.
#[derive(Debug)]
pub struct StarFile {
    blocks: Vec<Block>,
}

/// A loop, or a list of labels and values, which reads as a loop of one row.
#[derive(Debug)]
pub struct Block {
    source: Arc<Source>,
    layout: parse::Layout,
}

/// The values under one label. Rows count from 0.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    block: &'a Block,
    index: usize,
}

#[derive(Debug)]
struct Source {
    path: PathBuf,
    text: String,
}

impl StarFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, LIMIT_MIB).map_err(|cause| cause.at(path))?;
        let layouts = parse::blocks(&text).map_err(|cause| cause.at(path))?;
        let source = Arc::new(Source { path: path.to_owned(), text });
        Ok(Self { blocks: layouts.into_iter().map(|layout| Block { source: source.clone(), layout }).collect() })
    }

    /// In the order of the file. There is at least one, and no two have the same name.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    pub(crate) fn text(&self) -> &str {
        &self.blocks[0].source.text
    }

    pub fn block(&self, name: &str) -> Option<&Block> {
        self.blocks.iter().find(|block| block.name() == name)
    }
}

impl Block {
    /// What follows `data_`, which may be nothing.
    pub fn name(&self) -> &str {
        &self.layout.name
    }

    pub fn is_loop(&self) -> bool {
        self.layout.is_loop
    }

    pub fn labels(&self) -> &[String] {
        &self.layout.labels
    }

    pub fn row_count(&self) -> usize {
        self.layout.value_starts.len().checked_div(self.labels().len()).unwrap_or(0)
    }

    /// Labels match whatever their case.
    pub fn column(&self, label: &str) -> Option<Column<'_>> {
        self.layout.position(label).map(|index| Column { block: self, index })
    }

    pub fn required_column(&self, label: &str) -> Result<Column<'_>> {
        let missing = || Cause::invalid(format!("data_{} has no _{label}", self.name())).at(&self.source.path);
        self.column(label).ok_or_else(missing)
    }
}

impl<'a> Column<'a> {
    pub fn text(self, row: usize) -> &'a str {
        let (value, _) = source::split_value(&self.block.source.text[self.start(row)..]).expect("quotes were checked");
        value
    }

    /// Never NaN or infinite.
    pub fn number(self, row: usize) -> Result<f64> {
        source::number(self.text(row)).map_err(|problem| self.error(row, problem))
    }

    pub fn integer(self, row: usize) -> Result<i64> {
        source::integer(self.text(row)).map_err(|problem| self.error(row, problem))
    }

    /// An error about one value, which names its file, line and label.
    pub fn error(self, row: usize, problem: impl Display) -> Error {
        let Source { path, text } = &*self.block.source;
        let line = 1 + text[..self.start(row)].matches('\n').count();
        at_line(line, format!("_{}: {problem}", self.block.labels()[self.index])).at(path)
    }

    fn start(self, row: usize) -> usize {
        self.block.layout.value_starts[row * self.block.labels().len() + self.index] as usize
    }
}
