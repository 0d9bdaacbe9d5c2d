//! The `warpcheck` command: finds a toolkit, builds the program, runs it with our CUDA library, and reports.

mod args;
mod cache;
mod check;
mod compile;
mod elf;
mod library;
mod output;
mod run;
mod toolkit;
mod wrap;

use std::process::ExitCode;

use anyhow::Result;

use crate::args::Command;

/// The exit status when warpcheck could not check the program.
const UNCHECKED: u8 = 125;

fn main() -> ExitCode {
    ExitCode::from(dispatch().unwrap_or_else(|error| {
        match error.downcast_ref::<clap::Error>() {
            Some(usage) => {
                let _ = usage.print();
                if !usage.use_stderr() {
                    return 0;
                }
            }
            None => output::say(format_args!("error: {error:#}")),
        }
        UNCHECKED
    }))
}

fn dispatch() -> Result<u8> {
    match args::parse(std::env::args_os().collect())? {
        Command::Run(args) => run::run(&args),
        Command::Nvcc { toolkit, arguments } => match wrap::nvcc(&toolkit, &arguments)? {},
        Command::Cmake { toolkit, arguments } => match wrap::cmake(&toolkit, &arguments)? {},
    }
}
