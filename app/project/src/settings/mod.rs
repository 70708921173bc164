//! Settings as the user typed them. A run checks them, and fills the gaps from its inputs.

mod file;
mod flags;
mod layers;
mod numbers;
mod optics;
mod spec;
mod table;
mod values;

pub use layers::{Layers, Source, Sourced};
pub(crate) use numbers::with_thousands;
pub use numbers::{parse_count, parse_decimal, parse_within};
pub use optics::OpticsFlags;
pub use spec::{AppliesTo, SettingGroup, SettingKind, SettingSpec};
pub use table::{SETTINGS, Settings, parse_gpu_memory};
pub(crate) use values::stored_as_text;
pub use values::{
    ContrastChoice, DeviceChoice, FrameRange, GainFlip, GainUse, HandChoice, OpticsChoice, PickThreshold,
    SymmetryChoice,
};
