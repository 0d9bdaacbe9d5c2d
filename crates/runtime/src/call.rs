//! The API call that a thread is in.

use std::cell::Cell;

use warpcheck_report::{HostStack, Place};

use crate::process;

#[derive(Clone, Debug)]
pub struct Call {
    pub name: &'static str,
    pub stack: HostStack,
}

thread_local! {
    /// The call's name, and whether its null stream is the thread's own.
    static CURRENT: Cell<(&'static str, bool)> = const { Cell::new(("", false)) };
}

impl Call {
    /// Every entry point starts with this.
    pub fn enter(name: &'static str, has_per_thread_stream: bool) {
        process::attach();
        CURRENT.set((name, has_per_thread_stream));
    }

    pub fn current() -> Self {
        Self { name: CURRENT.get().0, stack: process::current_stack() }
    }

    /// For work that no finding can name.
    pub(crate) fn unlocated() -> Self {
        Self { name: CURRENT.get().0, stack: HostStack::default() }
    }

    pub fn has_per_thread_stream() -> bool {
        CURRENT.get().1
    }

    pub fn place(&self) -> Place {
        Place::Host(self.stack.clone())
    }
}
