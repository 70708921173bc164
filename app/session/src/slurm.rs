//! A run as Slurm jobs: an array of shards, and one job after them that does whatever is left.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::folder::write_text;
use crate::request::shell_words;
use crate::{Error, Request, Result};

/// In the results folder, for the scripts and their logs.
const FOLDER: &str = "slurm";

/// Slurm's ids of the jobs that it has accepted.
pub struct SlurmJobs {
    pub array: u64,
    pub finish: u64,
    /// From the working folder.
    pub logs: PathBuf,
}

impl SlurmJobs {
    /// `program` is Nilas as the nodes find it. `options` go to `sbatch` for both jobs, and may quote as a shell does.
    pub fn submit(request: &Request, program: &Path, shards: usize, options: &str) -> Result<Self> {
        let options = shlex::split(options).ok_or_else(|| Error::Unfit("--sbatch: a quote is not closed".into()))?;
        let logs = request.out.join(FOLDER);
        let command = request.command_line_with(&format!("exec {}", shell_words([&*program.to_string_lossy()])?))?;
        let sbatch = Sbatch { request, folder: request.working_folder.absolute(&logs), options };

        let shard = format!("{command} --shard \"$SLURM_ARRAY_TASK_ID\"/{shards}");
        let array = sbatch.submit("shard", "%A_%a", &shard, &format!("--array=1-{shards}"))?;
        // It starts however the shards end, as a broken movie fails its shard. `singleton` makes it wait for any
        // shard that has been submitted again, too.
        let after = format!("--dependency=afterany:{array},singleton");
        let finish = sbatch.submit("finish", "%j", &command, &after).map_err(|error| {
            Error::Unfit(format!("{error}. The shards are job {array}: after them, run this again without --slurm"))
        })?;
        Ok(Self { array, finish, logs })
    }
}

struct Sbatch<'a> {
    request: &'a Request,
    folder: PathBuf,
    options: Vec<String>,
}

impl Sbatch<'_> {
    /// Later options beat earlier ones. No path of the user's is in `--output`, where `%` has a meaning.
    fn submit(&self, stem: &str, id_pattern: &str, command: &str, last_option: &str) -> Result<u64> {
        let script = self.folder.join(format!("{stem}.sh"));
        write_text(&script, &format!("#!/bin/sh\n{command}\n"))?;
        let mut sbatch = Command::new("sbatch");
        sbatch.args(["--parsable", &format!("--output={stem}-{id_pattern}.log"), "--chdir"]).arg(&self.folder);
        sbatch.arg(format!("--job-name=nilas:{}", self.request.working_folder.absolute(&self.request.out).display()));
        sbatch.args(self.request.settings.get(|it| it.threads).map(|it| format!("--cpus-per-task={}", it.value)));
        sbatch.args(&self.options).arg(last_option).arg(script).stdin(Stdio::null());

        let output = sbatch.output().map_err(|error| {
            Error::Unfit(format!("--slurm needs Slurm's sbatch, which could not be started here: {error}"))
        })?;
        let [said, complained] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        // A site's wrapper may print lines of its own, and a cluster's name may follow the id.
        let id = said.lines().rev().find_map(|line| line.split(';').next()?.trim().parse().ok());
        id.ok_or_else(|| Error::Unfit(format!("sbatch refused {stem}.sh: {}", format!("{complained}{said}").trim())))
    }
}
