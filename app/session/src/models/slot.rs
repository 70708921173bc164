//! The place of a model that threads read while a watch may replace it.

use std::sync::OnceLock;

/// The few that have been replaced are kept, as an input may be halfway through its stage.
pub(crate) struct Slot<T>(OnceLock<Box<(T, Slot<T>)>>);

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Slot<T> {
    /// The latest.
    pub fn get(&self) -> Option<&T> {
        let (model, later) = &**self.0.get()?;
        later.get().or(Some(model))
    }

    /// Only one thread may call this.
    pub(super) fn set(&self, model: T) {
        match self.0.get() {
            Some(earlier) => earlier.1.set(model),
            None => drop(self.0.set(Box::new((model, Self::default())))),
        }
    }
}
