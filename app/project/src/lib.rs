//! What a results folder holds, and how it is read and changed. Nothing here schedules work or prints.
//!
//! The records, the jobs and the user's choices are the truth. The lists, `classes/` and [`Status`] are derived from
//! them, and a process holds the [`FolderLock`] while it changes a choice or writes what is derived.

pub mod cache;
mod classes;
mod drawing;
mod error;
mod fingerprint;
mod folder;
mod given_files;
pub mod inputs;
mod jobs;
mod lease;
mod leftovers;
mod lists;
mod location;
mod lock;
mod manifest;
mod maps;
mod migration;
mod models;
mod moves;
mod output;
mod paths;
mod polishing;
mod records;
mod request;
mod selection;
mod settings;
mod stamp;
mod states;
pub mod statistics;
mod status;
pub mod storage;
mod throughput;
mod views;
pub mod words;

pub use classes::{ClassMember, ClassSelection, ClassSummary, Classes, ClassificationFiles, choose_classes};
pub use error::{Error, Required, Result};
pub use fingerprint::{Digest, Fingerprint};
pub use folder::{
    CTF_LIST, EXPORTS, EXTRACTED, EXTRACTED_LIST, FORMAT_VERSION, MOTION_LIST, PARTICLE_LIST, REFINED_LIST,
    ResultsFolder,
};
pub use given_files::GivenFiles;
pub use inputs::{Site, Survey};
pub use jobs::{Garbage, GarbageKind, JobInput, JobKind, JobRecord, JobSpec, JobStatus, Jobs, Provenance};
pub use lease::{Lease, Role};
pub use leftovers::clear_leftovers;
pub use lists::{ListedMicrograph, ListedStack, Listing, write_particle_list};
pub use location::Location;
pub use lock::FolderLock;
pub use manifest::{Manifest, Queued, Refused};
pub use maps::{
    LeftOut, MapFiles, MapStatus, MapSummary, MapVerdict, ModelFitFiles, OpticsRow, OpticsSummary, PlotData,
    ResolutionForecast, ResolutionLine, ResolutionPoint, StatedHand,
};
pub use models::{DenoiserTraining, LearnedPicker, ModelInput, TrainingPoint};
pub use moves::{MovedInput, move_inputs, preserve_exported};
pub use output::Output;
pub use paths::{WorkingFolder, name_of};
pub use polishing::{MovieTracks, ParticleTrack, PolishOutcome, PolishPrior, PolishSummary, PolishedFrame, Polishing};
pub use records::{
    Commit, CtfResult, CtfSource, DetectorRecipe, ExtractResult, GainRecipe, GivenCtf, Item, Ledger, MicrographFile,
    MotionResult, MovieRecipe, NewStack, Outcome, PickResult, PickSource, PixelGrid, Recipe, Record, Records, Results,
    StackFiles, StackSampling, Staging, State, SumRecipe, Times, Work,
};
pub use request::{Request, shell_words};
pub use selection::{Bound, Comparison, PickEdits, Rule, Selection, Statistic};
pub use settings::{
    AppliesTo, ContrastChoice, DeviceChoice, FrameRange, GainFlip, GainUse, HandChoice, Layers, OpticsChoice,
    OpticsFlags, PickThreshold, SETTINGS, SettingGroup, SettingKind, SettingSpec, Settings, Source, Sourced,
    SymmetryChoice, parse_count, parse_decimal, parse_gpu_memory, parse_within,
};
pub use stamp::{Stamp, StampedFile};
pub use states::{ModeCoordinates, ModeSummary, StateFiles, StateMap, StateSummary, StatesStatus, StatesSummary};
pub use status::{ClassesStatus, DeviceStatus, ItemStatus, Progress, Status, Verdict};
pub use throughput::{History, Throughput};
pub use views::{report_is_outdated, update_views, views_are_current};
