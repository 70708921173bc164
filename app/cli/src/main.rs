//! The command line: flags in, progress and tables out.

mod bench;
mod classes;
mod classify;
mod clean;
mod cluster;
mod completions;
mod demo;
mod devices;
mod exit;
mod export;
mod extract;
mod fit;
mod focus;
mod folder;
mod info;
mod job;
mod jobs;
mod output;
mod processing;
mod progress;
mod refine;
mod relion_job;
mod relion_labels;
mod report;
mod run;
mod select;
mod set;
mod sharpen;
mod simulate;
mod states;
mod status;
mod stop;
mod train_denoiser;
mod window;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, ValueHint};

use crate::exit::Exit;

/// Each movie makes and drops hundreds of megabytes of images. The system's allocator would fault their pages in anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Cryo-EM image processing on any GPU and on the CPU
///
/// With no command, it opens the desktop app.
#[derive(Parser)]
#[command(name = "nilas", version, max_term_width = 120)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    Open(window::Arguments),
    Run(Box<run::Arguments>),
    Select(select::Arguments),
    Set(Box<set::Arguments>),
    Classify(classify::Arguments),
    Classes(classes::Arguments),
    Extract(extract::Arguments),
    Refine(refine::Arguments),
    Reconstruct(refine::ReconstructArguments),
    Sharpen(sharpen::Arguments),
    States(states::Arguments),
    Expand(focus::ExpandArguments),
    Subtract(focus::SubtractArguments),
    Subset(focus::SubsetArguments),
    Fit(fit::Arguments),
    Jobs(jobs::Arguments),
    Clean(clean::Arguments),
    Status(status::Arguments),
    Report(report::Arguments),
    Export(export::Arguments),
    RelionJob(Box<relion_job::Arguments>),
    Info(info::Arguments),
    Devices(devices::Arguments),
    Bench(bench::Arguments),
    Simulate(Box<simulate::Arguments>),
    Demo(demo::Arguments),
    TrainDenoiser(train_denoiser::Arguments),
    Completions(completions::Arguments),
}

/// By default the allocator hands blocks of 32 MiB or more straight back to the system. Those up to this size now wait a
/// moment for their next use, as the smaller ones do.
const LARGEST_REUSED_KIB: std::ffi::c_long = 1 << 20;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, LARGEST_REUSED_KIB);
    quieten_mesa();
    // Graphics drivers report on every back end that a machine lacks, so the log is silent unless asked for.
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("NILAS_LOG", "off")).init();
    let succeeded = |()| Exit::Success;
    let outcome = match parse_arguments().command.unwrap_or(Command::Open(window::Arguments::default())) {
        Command::Open(arguments) => arguments.execute().map(succeeded),
        Command::Select(arguments) => arguments.execute().map(succeeded),
        Command::Run(arguments) => arguments.execute(),
        Command::Classify(arguments) => arguments.execute(),
        Command::Classes(arguments) => arguments.execute().map(succeeded),
        Command::Set(arguments) => arguments.execute().map(succeeded),
        Command::Extract(arguments) => arguments.execute(),
        Command::Refine(arguments) => arguments.execute(),
        Command::Reconstruct(arguments) => arguments.execute(),
        Command::States(arguments) => arguments.execute(),
        Command::Sharpen(arguments) => arguments.execute(),
        Command::Expand(arguments) => arguments.execute(),
        Command::Subtract(arguments) => arguments.execute(),
        Command::Subset(arguments) => arguments.execute(),
        Command::Fit(arguments) => arguments.execute().map(succeeded),
        Command::Jobs(arguments) => arguments.execute().map(succeeded),
        Command::Clean(arguments) => arguments.execute().map(succeeded),
        Command::Status(arguments) => arguments.execute().map(succeeded),
        Command::Report(arguments) => arguments.execute().map(succeeded),
        Command::Export(arguments) => arguments.execute().map(succeeded),
        Command::RelionJob(arguments) => arguments.execute(),
        Command::Info(arguments) => arguments.execute().map(succeeded),
        Command::Devices(arguments) => arguments.execute().map(succeeded),
        Command::Bench(arguments) => arguments.execute(),
        Command::Simulate(arguments) => arguments.execute().map(succeeded),
        Command::Demo(arguments) => arguments.execute(),
        Command::Completions(arguments) => arguments.execute(Arguments::command()).map(succeeded),
        Command::TrainDenoiser(arguments) => arguments.execute().map(succeeded),
    };
    let exit = outcome.unwrap_or_else(|error| {
        output::complain(&format!("error: {error}"));
        Exit::CouldNotStart
    });
    ExitCode::from(exit as u8)
}

/// A value that starts with a minus goes to its flag, which says what is wrong with it, and is not taken for a flag.
fn parse_arguments() -> Arguments {
    let allow_minus = |flag: clap::Arg| {
        let takes_one = matches!(flag.get_action(), clap::ArgAction::Set) && flag.get_num_args().is_none();
        let is_path = flag.is_positional() || flag.get_value_hint() == ValueHint::AnyPath;
        flag.allow_hyphen_values(takes_one && !is_path)
    };
    let words: Vec<_> = std::env::args_os().collect();
    let is_relion_job = words.get(1).is_some_and(|command| command == "relion-job");
    let words = if is_relion_job { relion_labels::as_flags(words) } else { words };
    let command = Arguments::command().mut_subcommands(|command| command.mut_args(allow_minus));
    command.try_get_matches_from(&words).and_then(|it| Arguments::from_arg_matches(&it)).unwrap_or_else(|error| {
        if is_relion_job && error.use_stderr() {
            relion_job::report_refusal(&words);
        }
        error.exit()
    })
}

/// Outside a desktop session, Mesa's layer that finds the screen's GPU has nothing to do but print errors.
#[expect(unsafe_code, reason = "the layer is switched off only through the environment")]
fn quieten_mesa() {
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: this runs first in `main`, before there is another thread.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Arguments::command().debug_assert();
    }
}
