//! The pages of the window. A stage's own view is one more [`Page`], and its figures join the overview by themselves.

mod browser;
mod devices;
mod diagnostics;
mod fields;
mod gallery;
mod micrograph;
mod overview;
mod problems;
mod settings;
mod start;
mod table;
mod trends;

use browser::Browser;
use devices::Devices;
use egui::Ui;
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

    pub fn show(&mut self, ui: &mut Ui, project: &mut Project) {
        if self.page == Page::Settings || !project.form.is_ready() {
            project.form.refresh(ui.ctx());
        }
        self.browser.refresh(&project.collection);
        match self.page {
            Page::Start => {}
            Page::Overview => self.overview.show(ui, project, &mut self.browser),
            Page::Micrograph => self.micrograph.show(ui, project, &mut self.browser),
            Page::Settings => self.settings.show(ui, project),
            Page::Devices => self.devices.show(ui, project),
            Page::Problems => problems::show(ui, project),
        }
        if std::mem::take(&mut self.browser.wants_closer_look) {
            self.page = Page::Micrograph;
        }
        self.browser.thumbnails.end_frame(ui.ctx());
    }
}
