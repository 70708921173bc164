//! Why a run cannot start, or one input cannot be processed.

use std::path::{Path, PathBuf};

use nilas_stages::classify::ClassifyError;
use nilas_stages::refine;
use nilas_stages::simulate::SimulateError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] nilas_formats::Error),
    #[error(transparent)]
    Device(nilas_kernels::Error),
    /// A setting, an input or the results folder does not suit the run. The message says what would.
    #[error("{0}")]
    InvalidInput(String),
    #[error("a bug in Nilas, which we would like to hear of: {0}")]
    Panic(String),
    #[error("{}: this run could overwrite it, as it lies in the results folder; choose another --out", .0.display())]
    InResults(PathBuf),
    #[error("{}", describe_missing(input, missing))]
    Missing { input: PathBuf, missing: Vec<Required> },
}

/// These values must be given or read from a file, and are never guessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Required {
    PixelSize,
    Voltage,
    Dose,
}

fn describe_missing(input: &Path, missing: &[Required]) -> String {
    let describe = |required: &Required| match required {
        Required::PixelSize => "the pixel size (--pixel-size)",
        Required::Voltage => "the voltage (--voltage)",
        Required::Dose => "the dose (--total-dose or --dose-per-frame)",
    };
    let mut names: Vec<_> = missing.iter().map(describe).collect();
    let last = names.pop().unwrap_or_default();
    let names = if names.is_empty() { last.to_owned() } else { format!("{} and {last}", names.join(", ")) };
    format!("{}: please give {names}, which neither its header nor a sidecar holds", input.display())
}

impl From<nilas_kernels::Error> for Error {
    fn from(error: nilas_kernels::Error) -> Self {
        match error {
            nilas_kernels::Error::Read(error) => Self::File(error),
            error => Self::Device(error),
        }
    }
}

impl From<SimulateError> for Error {
    fn from(error: SimulateError) -> Self {
        Self::InvalidInput(error.to_string())
    }
}

impl From<nilas_stages::postprocess::InvalidInput> for Error {
    fn from(error: nilas_stages::postprocess::InvalidInput) -> Self {
        Self::InvalidInput(error.0)
    }
}

impl From<ClassifyError> for Error {
    fn from(error: ClassifyError) -> Self {
        match error {
            ClassifyError::InvalidInput(message) => Self::InvalidInput(message),
            ClassifyError::File(error) => Self::File(error),
            ClassifyError::Device(error) => Self::Device(error),
        }
    }
}

impl From<refine::Error> for Error {
    fn from(error: refine::Error) -> Self {
        match error {
            refine::Error::File(error) => Self::File(error),
            refine::Error::Device(error) => Self::Device(error),
            other => Self::InvalidInput(other.to_string()),
        }
    }
}

impl Error {
    pub fn io(path: &Path, error: std::io::Error) -> Self {
        nilas_formats::Cause::from(error).at(path).into()
    }

    pub fn invalid(path: &Path, cause: impl ToString) -> Self {
        nilas_formats::Cause::invalid(cause.to_string()).at(path).into()
    }

    /// Tells whether another device might succeed. A panic counts, as a driver that has lost its card can cause one.
    pub fn may_be_the_devices(&self) -> bool {
        matches!(self, Self::Device(_) | Self::Panic(_))
    }

    /// Tells whether the system, and not the file's content, was the cause, so that a second try may succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::File(nilas_formats::Error { cause: nilas_formats::Cause::Io(_), .. }))
    }

    /// Tells whether the disk is full, so that no further result could be written either.
    pub fn is_out_of_space(&self) -> bool {
        use std::io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        matches!(self, Self::File(nilas_formats::Error { cause: nilas_formats::Cause::Io(error), .. })
            if matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem))
    }
}
