//! Starts the program, watches it, and stops it when asked.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};

use super::progress::ProgressLines;
use super::records::Records;
use super::signals;

const TICK: Duration = Duration::from_millis(100);
/// How long a stopped program has to write where its threads are.
const GRACE: Duration = Duration::from_secs(5);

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

pub fn run(mut command: Command, records: &mut Records, timeout: Option<Duration>) -> Result<Ending> {
    // SAFETY: the function makes one system call, which is safe between fork and exec.
    let child = unsafe { command.pre_exec(end_with_parent) }.spawn();
    let child = child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let ending = watch(child, records, timeout)?;
    records.read_new().context("cannot read the program's findings")?;
    Ok(ending)
}

fn end_with_parent() -> io::Result<()> {
    // SAFETY: this request takes only a signal number.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    Ok(())
}

fn watch(mut child: Child, records: &mut Records, timeout: Option<Duration>) -> Result<Ending> {
    let (pid, started) = (child.id(), Instant::now());
    let (sender, exited) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait()));
    let mut progress = ProgressLines::new();
    let mut stopped: Option<(Stop, Instant)> = None;
    let exit = loop {
        if let Ok(exit) = exited.recv_timeout(TICK) {
            break exit?;
        }
        // A failure here recurs at the last reading, which reports it.
        let _ = records.read_new();
        if let Some(news) = records.take_progress() {
            progress.show(news);
        }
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
