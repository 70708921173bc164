//! One processing run: settings, inputs, the scheduler and the results folder.
//!
//! A [`Request`] holds what the user typed. [`Plan::new`] checks it against the inputs and the results folder, and
//! writes nothing. [`Session::start`] carries the plan out, taking [`Command`]s and giving [`Event`]s. [`Ledger`] and
//! [`Status`] read a results folder, finished or not. Nothing here prints, and the science is in `nilas_stages`.

mod alerts;
mod benchmark;
mod classes;
mod demo;
mod detector;
mod devices;
mod error;
mod export;
pub mod figures;
mod folder;
mod gain;
mod inputs;
mod models;
mod pipeline;
mod plan;
mod recipe;
mod report;
mod request;
mod selection;
mod settings;
mod slurm;
mod status;
mod throughput;
mod viewing;
mod watch;
pub mod words;

pub use alerts::{Alert, AlertKind, Forecast};
pub use benchmark::{Benchmark, DeviceScore, Limits, ShaderScore, Timing, TimingRow};
pub use classes::{
    ClassMember, ClassPreview, ClassSummary, Classes, ClassifyJob, ClassifyPhase, ClassifyProgress, ClassifyRequest,
    ClassifyStart,
};
pub use demo::Demo;
pub use detector::{DetectorRecipe, GainRecipe, StampedFile};
pub use devices::{DeviceChoice, NO_GPU};
pub use error::{Error, Required, Result};
pub use export::{Export, Exported, RelionExit, RelionJob, export_classes, export_view};
pub use folder::{
    Candidates, CtfResult, ExtractResult, FORMAT_VERSION, Item, Ledger, MicrographFile, MotionResult, Outcome, Output,
    PickResult, PickSource, Record, Results, ResultsFolder, State, Times, Work, read_cached_sum,
};
pub use inputs::{Stamp, Survey, WorkingFolder};
pub use models::{Fingerprint, LearnedPicker, ModelInput, ModelKind, Training, TrainingPoint};
pub use pipeline::{Command, Controller, Ending, Event, Session};
pub use plan::{Plan, Shard};
pub use recipe::{MovieRecipe, Recipe, Site, SumRecipe, Value};
pub use report::write_report;
pub use request::{Preview, Request};
pub use selection::{Bound, Comparison, Figure, PickEdits, Rule, Selection};
pub use settings::{
    FrameRange, GainFlip, GainUse, Layers, PickThreshold, Settings, Source, Sourced, Stage, parse_count, parse_decimal,
};
pub use slurm::SlurmJobs;
pub use status::{DeviceStatus, ItemStatus, Progress, Status};
pub use throughput::{History, Throughput};
pub use viewing::{CtfView, FoundPicks, Reach, Version, low_passed, read_frames, read_particle, read_picture};
