//! `nilas classes`.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use nilas_session::{ClassSummary, Classes, WorkingFolder};

use crate::output::{counted, grouped, print, print_json, table};

/// List the classes of a results folder, and keep or drop them
///
/// The particles of the kept classes are in DIR/classes/selected.star.
#[derive(clap::Args)]
pub struct Arguments {
    /// The results folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Keep these classes, such as 3,7,12
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',', num_args = 1..)]
    keep: Vec<usize>,
    /// Drop these classes
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',', num_args = 1..)]
    drop: Vec<usize>,
    /// First forget earlier choices, so that the junk scores decide
    #[arg(long)]
    reset: bool,
    /// Write the kept averages into a new file, for `nilas run --templates`
    #[arg(long, value_name = "FILE.mrcs")]
    save_templates: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<()> {
        let none = || anyhow!("{}: no classification has finished there", self.folder.display());
        let mut classes = Classes::read(&self.folder)?.ok_or_else(none)?;
        if let Some(number) = self.keep.iter().find(|number| self.drop.contains(number)) {
            bail!("class {number} is in both --keep and --drop");
        }
        if let Some(path) = self.save_templates.as_ref().filter(|path| path.exists()) {
            bail!("{}: it is there already; name a new file", path.display());
        }
        let mut choices: Vec<_> = classes.classes.iter().filter(|_| self.reset).map(|it| (it.number, None)).collect();
        choices.extend(self.keep.iter().map(|&number| (number, Some(true))));
        choices.extend(self.drop.iter().map(|&number| (number, Some(false))));
        if !choices.is_empty() {
            classes.choose(&choices)?;
        }
        self.save_templates.iter().try_for_each(|path| classes.save_templates(path))?;
        if self.json { print_json(&classes) } else { print(&describe(&classes, &WorkingFolder::new(Path::new("."))?)) }
    }
}

pub fn describe(classes: &Classes, here: &WorkingFolder) -> String {
    let row = |class: &ClassSummary| {
        let verdict = match (class.choice, class.looks_like_junk()) {
            (Some(true), _) => "kept by choice",
            (Some(false), _) => "dropped by choice",
            (None, false) => "kept",
            (None, true) => "dropped as junk",
        };
        let (resolution, score) = (format!("{:.1} Å", class.resolution_a), format!("{:.2}", class.junk_score));
        vec![class.number.to_string(), class.count.to_string(), resolution, score, verdict.to_owned()]
    };
    let heading = ["Class", "Particles", "Resolution", "Junk score", ""].map(str::to_owned).to_vec();
    let rows: Vec<_> = [heading].into_iter().chain(classes.classes.iter().map(row)).collect();
    format!("{}\n{}", table(&rows, |column| column < 4), outcome(classes, here))
}

pub fn outcome(classes: &Classes, here: &WorkingFolder) -> String {
    let [selected, picture] = [classes.selected_path(), classes.picture_path()].map(|path| here.relative(&path));
    let kept =
        format!("{} of {} are kept", grouped(classes.kept_particles()), counted(classes.particles(), "particle"));
    format!("{kept}, in {}. The averages are in {}.", selected.display(), picture.display())
}
