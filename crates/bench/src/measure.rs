//! Runs one benchmark program and reads its figures.

use std::collections::HashMap;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

pub struct Bench {
    pub warpcheck: PathBuf,
    pub repeats: u32,
}

pub struct Sample {
    /// The `NAME=NUMBER` words that the program printed.
    values: HashMap<String, f64>,
    pub seconds: f64,
    pub peak_bytes: f64,
}

impl Bench {
    /// The least of each figure. A wrong answer or any finding is an error.
    pub fn best(&self, program: &Path, scale: u32, options: &[String], simd: Option<&String>) -> Result<Sample> {
        let command = |argument: u32| {
            let mut warpcheck = Command::new(&self.warpcheck);
            warpcheck
                .args(["run", "--deny=warnings", "-O2"])
                .args(options)
                .arg(program)
                .arg("--")
                .arg(argument.to_string());
            warpcheck.envs(simd.map(|level| ("WARPCHECK_SIMD", level)));
            warpcheck
        };
        // The programs refuse a scale of 0 at once, so this only compiles, and the compiler is not measured.
        command(0).output().with_context(|| format!("cannot start {}", self.warpcheck.display()))?;
        let mut best = sample(&mut command(scale))?;
        for _ in 1..self.repeats {
            best.keep_least(&sample(&mut command(scale))?);
        }
        Ok(best)
    }

    pub fn on_gpu(&self, program: &Path, scale: u32, tools: &[&str]) -> Result<Vec<Sample>> {
        let folder = tempfile::tempdir()?;
        let built = folder.path().join("program");
        sample(Command::new("nvcc").args(["-O2", "-lineinfo", "-arch=native", "-o"]).arg(&built).arg(program))?;
        let run =
            |tool| sample(Command::new("compute-sanitizer").args(["--tool", tool]).arg(&built).arg(scale.to_string()));
        tools.iter().copied().map(run).collect()
    }
}

impl Sample {
    pub fn value(&self, name: &str) -> Result<f64> {
        self.values.get(name).copied().with_context(|| format!("the program printed no {name}"))
    }

    fn keep_least(&mut self, other: &Self) {
        for (name, value) in &mut self.values {
            *value = other.values.get(name).map_or(*value, |other| value.min(*other));
        }
        self.seconds = self.seconds.min(other.seconds);
        self.peak_bytes = self.peak_bytes.min(other.peak_bytes);
    }
}

fn sample(command: &mut Command) -> Result<Sample> {
    let mut log = tempfile::tempfile()?;
    let started = Instant::now();
    let child = command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn();
    let pid = child.with_context(|| format!("cannot start {}", command.get_program().display()))?.id();
    let mut status = 0;
    // SAFETY: zeroes are a valid `rusage`, and both pointers outlive the call.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid.cast_signed(), &mut status, 0, &mut usage), usage)
    };
    let seconds = started.elapsed().as_secs_f64();
    let mut said = String::new();
    log.rewind()?;
    log.read_to_string(&mut said)?;
    ensure!(waited > 0 && status == 0, "{command:?} failed:\n{said}");
    let pairs = said.split_whitespace().filter_map(|word| word.split_once('='));
    let values = pairs.filter_map(|(name, value)| Some((name.to_owned(), value.parse().ok()?))).collect();
    // The largest resident set of the process and the children that it waited for, in kilobytes.
    Ok(Sample { values, seconds, peak_bytes: usage.ru_maxrss as f64 * 1024.0 })
}
