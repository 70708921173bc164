//! `nilas demo`.

use std::path::PathBuf;

use anyhow::ensure;
use nilas_session::{DeviceChoice, Layers, Settings};
use nilas_stages::simulate::Recipe;

use crate::output::say;
use crate::{Exit, run, simulate};

const MOVIE_COUNT: usize = 4;

/// Make a sample data set and process it
#[derive(clap::Args)]
pub struct Arguments {
    /// Work in the terminal, with no window
    #[arg(long)]
    headless: bool,
    /// The results folder; the sample goes into its folder `sample`
    #[arg(long, value_name = "DIR", default_value = "nilas-demo")]
    out: PathBuf,
    /// As for `nilas run`
    #[arg(long, value_name = "DEVICES")]
    device: Option<DeviceChoice>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        ensure!(self.headless, "this version has no window: run `nilas demo --headless`");
        let sample = simulate::write(&Recipe::default(), MOVIE_COUNT, &self.out.join("sample"))?;
        say("");
        let flags = Settings { gain: Some(sample.gain), device: self.device, ..Settings::default() };
        let exit = run::process(sample.movies, self.out.clone(), Layers { flags, ..Layers::default() })?;
        say(&format!("Pictures to look at are under {}.", self.out.join("cache").display()));
        Ok(exit)
    }
}
