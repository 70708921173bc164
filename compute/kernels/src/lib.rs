//! This crate holds the arithmetic of Nilas, behind traits that the CPU and any GPU implement alike.
//!
//! Start with [`Device`]. The stages decide what to compute and name no wgpu type; `cpu` and `gpu` decide how.

pub mod averaging;
pub mod cpu;
mod defects;
mod device;
mod gpu;
mod host;
mod host_memory;
pub mod image;
pub mod lanes;
pub mod matching;
mod movie;
pub mod network;
pub mod power;
mod prefetch;
pub mod profile;
pub mod sampling;
mod semaphore;
pub mod slices;
pub mod steerable;
pub mod summation;
pub mod tiles;
pub mod transfer;
pub mod zernike;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use defects::DefectMask;
pub use device::{Device, DeviceInfo, DeviceKind, DeviceOptions, Error, Result};
pub use host_memory::host_memory_bytes;
pub use movie::{LoadTimes, LoadedMovie, MovieSource, Repair};

/// Lists the GPUs with the best first and software adapters last, followed by the CPU.
pub fn list_devices() -> Vec<DeviceInfo> {
    gpu::list().into_iter().chain([cpu::Cpu::default().info().clone()]).collect()
}

/// Opens a device by its [`DeviceInfo::id`]. Opening the CPU touches no graphics API.
pub fn open_device(id: &str, options: &DeviceOptions) -> Result<Arc<dyn Device>> {
    Ok(if id == cpu::ID { Arc::new(cpu::Cpu::default()) } else { Arc::new(gpu::Gpu::open(id, options)?) })
}

/// Locks a mutex even if it is poisoned, so that a panic fails only its own movie and leaves the caches and pools
/// usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
