//! The arithmetic of Nilas, behind traits that the CPU and any GPU implement alike.
//!
//! [`Device`] is the entry. The stages decide what to compute and name no wgpu type; `cpu` and `gpu` decide how.

pub mod cpu;
mod device;

pub use device::{Device, DeviceInfo, DeviceKind, Error, Result, TransferTimes};
