//! Starts the program, watches it, and stops it when asked.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result};
use warpcheck_report::{RUN_DIR_VARIABLE, SETTINGS_FILE, Settings};

use super::progress::ProgressLine;
use super::records::Records;
use super::{Program, signals};
use crate::elf::Linkage;
use crate::library::Library;

const TICK: Duration = Duration::from_millis(100);
/// How long a stopped program has to write where its threads are.
const GRACE: Duration = Duration::from_secs(5);

/// Faults must reach warpcheck's handler, and its library must be free to load and to map memory.
const SHARING_WITH_SANITIZER: &str = "detect_leaks=0:handle_segv=0:handle_sigbus=0:use_sigaltstack=0:\
    protect_shadow_gap=0:verify_asan_link_order=0:allocator_may_return_null=1";
/// In our own builds AddressSanitizer is only asked for bounds, so the program must behave as it does without it.
/// What it still reports, such as a double `free`, aborts as glibc would.
const QUIET_SANITIZER: &str = ":abort_on_error=1:handle_sigfpe=0:alloc_dealloc_mismatch=0:new_delete_type_mismatch=0:\
    detect_odr_violation=0:detect_stack_use_after_return=0:replace_intrin=0:replace_str=0:intercept_strlen=0:\
    intercept_strchr=0:intercept_strndup=0:max_malloc_fill_size=0:malloc_context_size=2";

pub struct Ending {
    pub exit: ExitStatus,
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy)]
pub enum Stop {
    Timeout,
    Signal(i32),
}

impl Ending {
    pub fn status(&self) -> u8 {
        // A program that was stopped has not succeeded, however it exits.
        let signal = self.stop.map(Stop::signal).or(self.exit.signal());
        signal.map(|signal| 128 + signal).or(self.exit.code()).map_or(u8::MAX, |status| status as u8)
    }
}

impl Stop {
    fn signal(self) -> i32 {
        match self {
            Self::Timeout => libc::SIGTERM,
            Self::Signal(signal) => signal,
        }
    }
}

pub fn run(
    program: &Program,
    linkage: &Linkage,
    library: &Library,
    settings: &Settings,
    timeout: Option<Duration>,
) -> Result<(Ending, Records)> {
    let run_dir = tempfile::Builder::new().prefix("warpcheck-").tempdir().and_then(|run_dir| {
        fs::write(run_dir.path().join(SETTINGS_FILE), serde_json::to_vec(settings)?)?;
        library.link_into(run_dir.path())?;
        Ok(run_dir)
    });
    let run_dir = run_dir.with_context(|| format!("cannot write to {}", env::temp_dir().display()))?;
    let child = command(program, linkage, run_dir.path())?.spawn();
    let child = child.with_context(|| format!("cannot start {}", program.path.display()))?;
    let mut records = Records::new(run_dir.path());
    let ending = watch(child, &mut records, timeout)?;
    records.read_new().context("cannot read the program's findings")?;
    Ok((ending, records))
}

fn command(program: &Program, linkage: &Linkage, run_dir: &Path) -> Result<Command> {
    let users_own = env::var_os("LD_LIBRARY_PATH").filter(|folders| !folders.is_empty());
    let mut folders: Vec<PathBuf> = vec![run_dir.to_owned()];
    folders.extend(users_own.iter().flat_map(env::split_paths).chain(program.library_folders.iter().cloned()));

    let mut command = Command::new(&program.path);
    command.args(program.arguments).env(RUN_DIR_VARIABLE, run_dir).env("LD_LIBRARY_PATH", env::join_paths(folders)?);
    let quiet = if program.was_built_here { QUIET_SANITIZER } else { "" };
    command.env("ASAN_OPTIONS", before_users_own([SHARING_WITH_SANITIZER, quiet].concat(), "ASAN_OPTIONS"));
    if linkage.has_rpath && linkage.needs_cuda() {
        command.env("LD_PRELOAD", before_users_own(run_dir.join("libcudart.so.13"), "LD_PRELOAD"));
    }
    let end_with_parent = || {
        // SAFETY: this request takes only a signal number.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(end_with_parent) };
    Ok(command)
}

fn before_users_own(ours: impl Into<OsString>, variable: &str) -> OsString {
    let mut list = ours.into();
    if let Some(theirs) = env::var_os(variable) {
        list.extend([":".into(), theirs]);
    }
    list
}

fn watch(mut child: Child, records: &mut Records, timeout: Option<Duration>) -> Result<Ending> {
    let (pid, started) = (child.id(), Instant::now());
    let (sender, exited) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait()));
    let mut progress = ProgressLine::new();
    let mut stopped: Option<(Stop, Instant)> = None;
    let exit = loop {
        if let Ok(exit) = exited.recv_timeout(TICK) {
            break exit?;
        }
        // A failure here recurs at the last reading, which reports it.
        let _ = records.read_new();
        progress.show(records.take_progress());
        let signal_all = |signal| records.other_processes(pid).chain([pid]).for_each(|pid| signals::send(pid, signal));
        match (stopped, signals::caught()) {
            (Some((_, at)), _) if at.elapsed() > GRACE => signal_all(libc::SIGKILL),
            (None, Some(caught)) => {
                if !caught.reached_the_program {
                    signal_all(libc::SIGTERM);
                }
                stopped = Some((Stop::Signal(caught.signal), Instant::now()));
            }
            (None, None) if timeout.is_some_and(|timeout| started.elapsed() >= timeout) => {
                signal_all(libc::SIGTERM);
                stopped = Some((Stop::Timeout, Instant::now()));
            }
            _ => {}
        }
    };
    let stop = stopped.map(|(stop, _)| stop).or(signals::caught().map(|caught| Stop::Signal(caught.signal)));
    if stop.is_some() {
        let_others_finish(records, pid);
    }
    Ok(Ending { exit, stop })
}

/// A script dies of the signal at once, while the programs that it started are still writing their findings.
fn let_others_finish(records: &Records, first: u32) {
    let started = Instant::now();
    while records.other_processes(first).next().is_some() && started.elapsed() < GRACE {
        thread::sleep(TICK);
    }
    records.other_processes(first).for_each(|pid| signals::send(pid, libc::SIGKILL));
}
