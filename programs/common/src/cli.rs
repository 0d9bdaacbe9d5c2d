//! The options, exit status and progress bar that every program has.

use std::process::ExitCode;

pub use indicatif::ProgressBar;
use indicatif::{ProgressFinish, ProgressStyle};

use crate::{Device, Gpu, Result};

/// Parses the command line and runs the program. The status is 2 for a bad option and 1 for any other failure.
pub fn main<Args: clap::Parser>(run: impl FnOnce(Args) -> Result<()>) -> ExitCode {
    // SAFETY: no other thread runs yet. With the default action, `| head` ends the program quietly.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    match run(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[derive(clap::Args)]
pub struct Common {
    /// Where to compute; auto takes the CPU when there is no GPU
    #[arg(long, value_enum, default_value_t = Choice::Auto)]
    device: Choice,
    /// Compute on both the GPU and the CPU, and fail if they differ
    #[arg(long)]
    pub check: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Auto,
    Gpu,
    Cpu,
}

impl Common {
    /// The device whose result is printed. With `--check` it is the GPU, and the CPU is the reference.
    pub fn device(&self) -> Result<Device> {
        match (self.device, self.check) {
            (Choice::Gpu, _) | (_, true) => Gpu::open().map(Device::Gpu),
            (Choice::Cpu, false) => Ok(Device::Cpu),
            (Choice::Auto, false) => Ok(Device::best()),
        }
    }
}

/// A bar on stderr that shows only on a terminal and leaves nothing behind.
pub fn progress(label: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left").expect("the template is valid");
    ProgressBar::new(length).with_style(style).with_message(label).with_finish(ProgressFinish::AndClear)
}
