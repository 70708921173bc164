//! The one queue that all devices take their work from, and the switches that hold them back.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, MutexGuard};

/// Hands items over one at a time, so that no more are in memory than are being worked on.
pub(super) struct Dispatch<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    offered: Option<T>,
    /// The only device that may take it.
    taker: Option<&'static str>,
    paused: bool,
    /// No more will be handed over.
    closed: bool,
    switched_off: HashSet<String>,
}

impl<T> Dispatch<T> {
    pub fn new() -> Self {
        let state = State { offered: None, taker: None, paused: false, closed: false, switched_off: HashSet::new() };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits for a device to take the item. A `taker` does so even if it is switched off. If the queue is closed
    /// first, the item is dropped.
    pub fn hand_over(&self, item: T, taker: Option<&'static str>) {
        self.change(|state| (state.offered, state.taker) = (Some(item), taker));
        self.wait_until(|state| state.offered.is_none()).offered = None;
    }

    /// Waits for an item that this device may take. `None` once the queue is closed.
    pub fn take(&self, device: &str) -> Option<T> {
        let may_take = |state: &State<T>| {
            !state.paused && state.taker.map_or(!state.switched_off.contains(device), |taker| taker == device)
        };
        let mut state = self.wait_until(|state| state.offered.is_some() && may_take(state));
        self.changed.notify_all();
        if state.closed { None } else { state.offered.take() }
    }

    /// Ends at once if the queue is closed.
    pub fn wait_out_pause(&self) {
        drop(self.wait_until(|state| !state.paused));
    }

    pub fn set_paused(&self, paused: bool) {
        self.change(|state| state.paused = paused);
    }

    pub fn switch(&self, device: &str, on: bool) {
        self.change(|state| {
            state.switched_off.remove(device);
            state.switched_off.extend((!on).then(|| device.to_owned()));
        });
    }

    pub fn is_on(&self, device: &str) -> bool {
        !self.lock().switched_off.contains(device)
    }

    pub fn close(&self) {
        self.change(|state| state.closed = true);
    }

    pub fn is_closed(&self) -> bool {
        self.lock().closed
    }

    fn change(&self, change: impl FnOnce(&mut State<T>)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    fn wait_until(&self, ready: impl Fn(&State<T>) -> bool) -> MutexGuard<'_, State<T>> {
        self.changed.wait_while(self.lock(), |state| !state.closed && !ready(state)).expect("no holder panics")
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().expect("no holder panics")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_is_off_takes_nothing() {
        let dispatch = Dispatch::new();
        dispatch.switch("off", false);
        let drain = |device| std::iter::from_fn(|| dispatch.take(device)).collect::<Vec<_>>();
        std::thread::scope(|scope| {
            let (on, off) = (scope.spawn(|| drain("on")), scope.spawn(|| drain("off")));
            (0..20).for_each(|item| dispatch.hand_over(item, None));
            dispatch.close();
            assert_eq!(on.join().unwrap(), (0..20).collect::<Vec<_>>());
            assert!(off.join().unwrap().is_empty());
        });
    }

    #[test]
    fn closing_a_paused_queue_frees_both_sides() {
        let dispatch = Dispatch::new();
        dispatch.set_paused(true);
        std::thread::scope(|scope| {
            let (giver, taker) = (scope.spawn(|| dispatch.hand_over(1, None)), scope.spawn(|| dispatch.take("cpu")));
            dispatch.close();
            giver.join().unwrap();
            assert_eq!(taker.join().unwrap(), None);
        });
    }
}
