//! Logical devices that nobody uses, kept for the next opening.
//!
//! None is closed before the process ends, as NVIDIA's driver (580) can deadlock when one thread destroys a device
//! while others use or create theirs. The app would do that after every run.

use std::sync::Mutex;

use crate::lock;

/// Each with the id of its adapter.
static SPARE: Mutex<Vec<(String, wgpu::Device, wgpu::Queue)>> = Mutex::new(Vec::new());

pub fn keep(id: &str, device: &wgpu::Device, queue: &wgpu::Queue) {
    lock(&SPARE).push((id.to_owned(), device.clone(), queue.clone()));
}

pub fn take(id: &str) -> Option<(wgpu::Device, wgpu::Queue)> {
    let mut spare = lock(&SPARE);
    let at = spare.iter().rposition(|(own_id, ..)| own_id == id)?;
    let (_, device, queue) = spare.remove(at);
    Some((device, queue))
}
