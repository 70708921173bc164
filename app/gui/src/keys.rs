//! The keyboard.

use egui::{Context, Key};

use crate::pages::{Page, Pages};
use crate::project::Project;

pub const HELP: [(&str, &str); 12] = [
    ("1 to 5", "Go to a page"),
    ("← → ↑ ↓", "Choose a micrograph"),
    ("Home, End", "The first, the last"),
    ("Enter, Esc", "Look at it; back to the overview"),
    ("X", "Reject it, or accept it again"),
    ("V", "The next version of the picture"),
    ("W, T, R", "Wipe, motion tracks, ruler"),
    ("Space", "Play the frames"),
    ("+, −, F", "Zoom in, zoom out, fit"),
    ("Tab", "Move among the controls"),
    ("Ctrl + wheel", "Zoom the plots; a double click undoes it"),
    ("Ctrl +, Ctrl −", "Make the whole window larger or smaller"),
];

const PAGE_KEYS: [Key; 5] = [Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5];

/// Never while the user types. Keys that work a control are left to it while one has the focus.
pub fn pressed(context: &Context, key: Key) -> bool {
    use Key::{ArrowDown, ArrowLeft, ArrowRight, ArrowUp, Enter, Space};
    let works_controls = matches!(key, ArrowDown | ArrowLeft | ArrowRight | ArrowUp | Enter | Space);
    let is_taken = context.text_edit_focused() || (works_controls && context.memory(|it| it.focused().is_some()));
    !is_taken && context.input(|input| input.key_pressed(key) && !input.modifiers.command)
}

pub fn obey(context: &Context, project: &mut Project, pages: &mut Pages) {
    if let Some((_, page)) = PAGE_KEYS.into_iter().zip(Page::TABS).find(|(key, _)| pressed(context, *key)) {
        pages.page = page;
    }
    // The Enter that ends an entry in a field is not meant for the page.
    let was_typing = std::mem::replace(&mut pages.is_typing, context.text_edit_focused());
    if was_typing || !matches!(pages.page, Page::Overview | Page::Micrograph) {
        return;
    }
    let line = pages.browser.columns as isize;
    let steps = [
        (Key::ArrowLeft, -1),
        (Key::ArrowRight, 1),
        (Key::ArrowUp, -line),
        (Key::ArrowDown, line),
        (Key::Home, isize::MIN),
        (Key::End, isize::MAX),
    ];
    for (_, step) in steps.into_iter().filter(|(key, _)| pressed(context, *key)) {
        pages.browser.step(&project.collection, step);
    }
    if pressed(context, Key::Enter) {
        pages.page = Page::Micrograph;
    } else if pressed(context, Key::Escape) {
        pages.page = Page::Overview;
    }
    if let (true, Some(index)) = (pressed(context, Key::X), pages.browser.current(&project.collection)) {
        project.flip_verdict(index);
    }
}
