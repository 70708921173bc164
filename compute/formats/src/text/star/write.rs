//! Writes STAR in the form that RELION 3.1 to 5 all read.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::text::source::excerpt;
use crate::{Cause, Result, write_atomically};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Text(&'a str),
    Path(&'a Path),
    Count(usize),
    /// Written with at least six decimals and six significant digits.
    Number(f64),
}

/// Gathers blocks, then writes them all or, after an error, nothing.
#[derive(Debug)]
pub struct StarWriter {
    path: PathBuf,
    text: String,
    /// Where the last block starts, if it is a loop with no rows.
    empty_loop_start: Option<usize>,
}

/// Whether a STAR file can name `path`, for callers to ask before they start on its work.
pub fn check_path(path: &Path) -> Result<()> {
    Value::Path(path).append_to(&mut String::new()).map_err(|problem| Cause::invalid(problem).at(path))
}

impl StarWriter {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), text: String::new(), empty_loop_start: None }
    }

    pub fn list<'a>(&mut self, name: &str, items: impl IntoIterator<Item = (&'a str, Value<'a>)>) -> Result<()> {
        self.open_block(name);
        for (label, value) in items {
            self.text += &format!("_{label:<35} ");
            self.append(label, value)?;
            self.text.push('\n');
        }
        self.text.push('\n');
        Ok(())
    }

    /// A loop with no rows is kept only as the last block, since RELION would take the next block for its rows.
    pub fn table<'a, Row>(&mut self, name: &str, labels: &[&str], rows: impl IntoIterator<Item = Row>) -> Result<()>
    where
        Row: AsRef<[Value<'a>]>,
    {
        self.empty_loop_start = Some(self.open_block(name));
        self.text += "loop_\n";
        for (number, label) in (1..).zip(labels) {
            // It would be read as a row with a path, or as a label with its column's number.
            if label.contains(['/', '.', '#']) {
                return Err(Cause::invalid(format!("a loop cannot have the label {}", excerpt(label))).at(&self.path));
            }
            self.text += &format!("_{label} #{number}\n");
        }
        for row in rows {
            assert_eq!(row.as_ref().len(), labels.len(), "values in a row of data_{name}");
            self.empty_loop_start = None;
            for (column, (label, &value)) in labels.iter().zip(row.as_ref()).enumerate() {
                self.append(label, value)?;
                self.text.push(if column + 1 < labels.len() { ' ' } else { '\n' });
            }
        }
        self.text.push('\n');
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        write_atomically(&self.path, |file| file.write_all(self.text.as_bytes()))
    }

    /// Gives the offset at which the block starts.
    fn open_block(&mut self, name: &str) -> usize {
        let start = self.empty_loop_start.take().unwrap_or(self.text.len());
        self.text.truncate(start);
        self.text += &format!("\n# version 30001\n\ndata_{name}\n\n");
        start
    }

    fn append(&mut self, label: &str, value: Value) -> Result<()> {
        value.append_to(&mut self.text).map_err(|problem| Cause::invalid(format!("_{label}: {problem}")).at(&self.path))
    }
}

impl Value<'_> {
    fn append_to(self, out: &mut String) -> std::result::Result<(), String> {
        match self {
            Self::Text(text) => {
                let quote = quote_for(text).map_err(|what| format!("STAR cannot hold {what}: {}", excerpt(text)))?;
                out.extend([quote, text, quote]);
            }
            Self::Path(path) => {
                Value::Text(path.to_str().ok_or("STAR cannot hold a name that is not UTF-8")?).append_to(out)?;
            }
            Self::Count(count) => *out += &count.to_string(),
            Self::Number(number) if number.is_finite() => *out += &format!("{number:.*}", decimals(number)),
            Self::Number(number) => return Err(format!("STAR cannot hold the number {number}")),
        }
        Ok(())
    }
}

/// The quote that keeps `text` one value, which may be none. STAR has no escapes, so some texts have no such quote.
fn quote_for(text: &str) -> std::result::Result<&'static str, &'static str> {
    if text.contains(char::is_control) {
        return Err("a tab, line break or other control character");
    }
    // Python's starfile takes # for a comment and \ for an escape wherever they stand unquoted.
    let has_special = text.contains(|letter: char| letter.is_whitespace() || "\"'#\\".contains(letter));
    let looks_like_syntax = ["data_", "loop_", "_", ";"].iter().any(|start| text.starts_with(start));
    if !(text.is_empty() || has_special || looks_like_syntax) {
        return Ok("");
    }
    let quotes = if text.contains('"') { ["'", "\""] } else { ["\"", "'"] };
    let stays_open = |quote: &&str| !text.contains(&format!("{quote} "));
    quotes.into_iter().find(stays_open).ok_or("both kinds of quote, each before a space")
}

/// Small numbers get more, because a motion coefficient is multiplied by the cube of a frame number.
fn decimals(number: f64) -> usize {
    if number == 0.0 { 6 } else { (5.0 - number.abs().log10().floor()).clamp(6.0, 15.0) as usize }
}
