//! `nilas completions`.

use clap_complete::Shell;

use crate::output::print;

/// Print the script that completes commands and flags in a shell
#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

impl Arguments {
    pub fn execute(self, mut command: clap::Command) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "nilas", &mut script);
        print(String::from_utf8(script)?.trim_end())
    }
}
