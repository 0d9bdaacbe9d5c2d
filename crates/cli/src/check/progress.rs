//! One line on a terminal that says how far a long launch has come.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

/// Without news for this long, the launch is over.
const STALE_AFTER: Duration = Duration::from_millis(1500);
const LONGEST_NAME: usize = 32;

pub struct Progress {
    pub kernel: String,
    pub blocks_done: u64,
    pub blocks: u64,
}

pub struct ProgressLine {
    is_wanted: bool,
    drawn_at: Option<Instant>,
}

impl ProgressLine {
    pub fn new() -> Self {
        Self {
            is_wanted: stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|name| name != "dumb"),
            drawn_at: None,
        }
    }

    pub fn show(&mut self, news: Option<Progress>) {
        match news {
            Some(Progress { kernel, blocks_done, blocks }) if self.is_wanted && blocks_done < blocks => {
                let kernel: String = kernel.chars().filter(|c| !c.is_control()).take(LONGEST_NAME).collect();
                // The line lies below the cursor, which goes back to where the program's own output left it.
                let _ = write!(
                    stderr(),
                    "\x1bD\x1bM\x1b7\n\x1b[2Kwarpcheck: `{kernel}`, {blocks_done} of {blocks} blocks\x1b8"
                );
                self.drawn_at = Some(Instant::now());
            }
            None if self.drawn_at.is_none_or(|at| at.elapsed() < STALE_AFTER) => {}
            _ => self.erase(),
        }
    }

    fn erase(&mut self) {
        if self.drawn_at.take().is_some() {
            let _ = write!(stderr(), "\x1b[J");
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.erase();
    }
}
