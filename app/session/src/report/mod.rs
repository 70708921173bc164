//! `report.html`: one page that needs no other file and runs no script.
//!
//! Each section is plain text and numbers, which `page.html` lays out and escapes. However many inputs there are, lists
//! are cut short and plots are thinned, so the page stays small.

mod census;
mod classes;
mod examples;
mod findings;
mod methods;
mod plot;
mod problems;
mod tables;

use std::path::PathBuf;
use std::time::SystemTime;

use census::Census;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::figures::SHOWN;
use crate::folder::write_text;
use crate::words::{grouped, utc_minute};
use crate::{Classes, Error, Ledger, Result, ResultsFolder};

#[derive(Serialize)]
struct Page {
    title: String,
    version: &'static str,
    written: String,
    style: &'static str,
    verdict: findings::Verdict,
    plots: Vec<plot::Plot>,
    squares: tables::Table,
    classes: Option<classes::Section>,
    examples: Vec<examples::Gallery>,
    rejections: Vec<problems::Group>,
    failures: problems::Group,
    notes: Vec<problems::Group>,
    devices: tables::Table,
    values: tables::Table,
    flags: tables::Table,
    methods: String,
}

/// A picture, a model or a classification that cannot be read is left out.
pub fn write_report(folder: &ResultsFolder, ledger: &Ledger) -> Result<PathBuf> {
    let (path, page) = (folder.report(), Page::new(folder, ledger));
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("grouped", grouped);
    // The name's ending turns escaping on.
    let html = templates.render_named_str("page.html", include_str!("page.html"), Serde(&page));
    write_text(&path, &html.map_err(|error| Error::Panic(error.to_string()))?).map(|()| path)
}

impl Page {
    fn new(folder: &ResultsFolder, ledger: &Ledger) -> Self {
        let census = Census::of(ledger);
        let classes = Classes::read(folder.path()).ok().flatten();
        let path = folder.path().canonicalize().unwrap_or_default();
        let last_two = [path.parent().and_then(|it| it.file_name()), path.file_name()].into_iter().flatten();
        Self {
            title: last_two.map(|name| name.to_string_lossy()).collect::<Vec<_>>().join(" / "),
            version: env!("CARGO_PKG_VERSION"),
            written: utc_minute(SystemTime::now()),
            style: include_str!("style.css"),
            verdict: findings::Verdict::of(&census),
            plots: SHOWN.into_iter().filter_map(|(figure, _)| plot::Plot::of(&census, figure)).collect(),
            squares: tables::grid_squares(&census),
            classes: classes.as_ref().map(|classes| classes::Section::of(classes, &census)),
            examples: examples::galleries(folder, &census),
            rejections: problems::rejections(&census),
            failures: problems::failures(&census),
            notes: problems::notes(&census),
            devices: tables::devices(ledger),
            values: tables::values(&census),
            flags: tables::flags(folder),
            methods: methods::paragraph(folder, &census, classes.as_ref()),
        }
    }
}
