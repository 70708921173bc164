//! The pages of the window. A stage's own view is one more [`Page`], and its figures join the overview by themselves.

mod browser;
mod devices;
mod gallery;
mod list;
mod micrograph;
mod overview;
mod problems;
mod settings;
mod start;
mod table;
mod trends;

use browser::Browser;
use devices::Devices;
use egui::{Context, Ui};
use micrograph::MicrographPage;
use overview::Overview;
pub use start::Start;

use crate::project::Project;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Start,
    Overview,
    Micrograph,
    Settings,
    Devices,
    Problems,
}

impl Page {
    /// Those of an open project.
    pub const TABS: [Self; 5] = [Self::Overview, Self::Micrograph, Self::Settings, Self::Devices, Self::Problems];

    pub fn title(self) -> &'static str {
        match self {
            Self::Start => "Open",
            Self::Overview => "Overview",
            Self::Micrograph => "Micrograph",
            Self::Settings => "Settings",
            Self::Devices => "Devices",
            Self::Problems => "Problems",
        }
    }
}

/// How the user is looking at a project.
pub struct Pages {
    pub page: Page,
    pub browser: Browser,
    pub devices: Devices,
    pub is_typing: bool,
    overview: Overview,
    micrograph: MicrographPage,
    settings: settings::SettingsPage,
}

impl Pages {
    pub fn new(page: Page) -> Self {
        let (browser, devices, overview, micrograph, settings) = Default::default();
        Self { page, browser, devices, is_typing: false, overview, micrograph, settings }
    }

    pub fn can_start(&mut self, project: &Project) -> bool {
        project.run.is_none() && project.form.is_ready() && !self.devices.is_benchmarking()
    }

    /// Turns to where the run can be watched.
    pub fn start(&mut self, context: &Context, project: &mut Project) {
        project.start(context);
        if matches!(self.page, Page::Start | Page::Settings | Page::Problems) {
            self.page = Page::Overview;
        }
    }

    pub fn show(&mut self, ui: &mut Ui, project: &mut Project) {
        self.browser.refresh(&project.collection);
        match self.page {
            Page::Start => {}
            Page::Overview => self.overview.show(ui, project, &mut self.browser),
            Page::Micrograph => self.micrograph.show(ui, project, &mut self.browser),
            Page::Settings => self.settings.show(ui, project),
            Page::Devices => self.devices.show(ui, project),
            Page::Problems => problems::show(ui, project),
        }
        if self.page == Page::Settings || !project.form.is_ready() {
            project.form.refresh(ui.ctx());
        }
        if std::mem::take(&mut self.browser.wants_closer_look) {
            self.page = Page::Micrograph;
        }
        self.browser.thumbnails.end_frame(ui.ctx());
    }
}
