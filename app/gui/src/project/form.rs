//! The settings as the user has typed them, and what they would do.

use std::collections::BTreeMap;

use egui::Context;
use nilas_session::{Layers, Preview, Request, Settings};

use crate::background::Latest;

const GAIN: &str = "gain";

pub struct Form {
    /// Its inputs and its working folder hold.
    opened: Request,
    /// By flag, spelled as on the command line. What is not here is left to the files.
    texts: BTreeMap<String, String>,
    pub out: String,
    /// Or what is wrong with the texts.
    request: Result<Request, String>,
    revision: u64,
    preview: Latest<u64, Result<Preview, String>>,
    looks_for_gain: bool,
    found_gain: Option<String>,
}

impl Form {
    /// Settings that come from an earlier run are not added to.
    pub fn new(request: Request, is_new: bool) -> Self {
        Self {
            texts: request.settings.flags.as_flags(),
            out: request.out.display().to_string(),
            opened: request.clone(),
            request: Ok(request),
            revision: 0,
            preview: Latest::default(),
            looks_for_gain: is_new,
            found_gain: None,
        }
    }

    pub fn opened(&self) -> &Request {
        &self.opened
    }

    pub fn request(&self) -> Result<&Request, &str> {
        self.request.as_ref().map_err(String::as_str)
    }

    pub fn text(&self, flag: &str) -> &str {
        self.texts.get(flag).map_or("", String::as_str)
    }

    pub fn was_found(&self, flag: &str) -> bool {
        flag == GAIN && self.found_gain.as_deref() == Some(self.text(GAIN))
    }

    pub fn set(&mut self, flag: &str, text: String) {
        self.texts.insert(flag.to_owned(), text);
        self.revise();
    }

    /// After a change to the texts or to the results folder.
    pub fn revise(&mut self) {
        self.revision += 1;
        self.request = match Settings::from_flags(&self.texts) {
            Ok(_) if self.out.trim().is_empty() => Err("Name a folder for the results.".to_owned()),
            Ok(flags) => {
                let settings = Layers { flags, ..Layers::default() };
                Ok(Request { settings, out: self.out.trim().into(), ..self.opened.clone() })
            }
            Err(error) => Err(error.to_string()),
        };
    }

    /// Brings the preview up to date, in the background.
    pub fn refresh(&mut self, context: &Context) {
        if let (true, Ok(request)) = (self.preview.wants(&self.revision), &self.request) {
            let request = request.clone();
            let look = move || Preview::of(&request).map_err(|error| request.working_folder.describe(&error));
            self.preview.start(context, self.revision, look);
        }
        if let (true, Some(Ok(preview))) = (self.looks_for_gain, self.preview.of(&self.revision)) {
            self.looks_for_gain = false;
            self.found_gain = preview.gain_beside.as_ref().map(|path| path.display().to_string());
            if let Some(path) = self.found_gain.clone() {
                self.set(GAIN, path);
                context.request_repaint();
            }
        }
    }

    /// It may be of the texts of a moment ago.
    pub fn preview(&self) -> Option<&Result<Preview, String>> {
        self.preview.newest().map(|(_, preview)| preview)
    }

    /// False until new inputs have been looked at, as a run might otherwise go without their gain reference.
    pub fn is_ready(&self) -> bool {
        let lacks_nothing = |preview: &Preview| preview.missing.is_empty();
        let is_sound = self.preview.of(&self.revision).is_none_or(|preview| preview.as_ref().is_ok_and(lacks_nothing));
        self.request.is_ok() && !self.looks_for_gain && is_sound
    }
}
