//! Nilas as its users meet it: the binary, on small simulated collections, checked against their truth.

mod awkward_inputs;
mod classify;
mod control;
mod coordinates;
mod export;
mod gain;
mod models;
mod other_commands;
mod particles;
mod project;
mod report;
mod reruns;
mod results;
mod select;
mod settings;
mod shards;
#[cfg(target_os = "linux")]
mod window;
