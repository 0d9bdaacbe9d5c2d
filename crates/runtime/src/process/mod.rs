//! The checked process: its stacks, memory, signals and threads. All of the runtime's unsafe code is here.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("warpcheck's runtime supports only Linux on x86-64");

mod life;
mod memory;
mod objects;
mod records;
mod sanitizer;
mod signals;
mod stack;
mod syscalls;

pub use life::refuse_for_panic;
pub(crate) use life::{
    attach, is_forked_from_user, is_own_thread, print, program_threads, spawn, thread_identity, watch,
};
pub use memory::HostMemory;
pub(crate) use memory::{PAGE, Rights, keep_heap_pages_small, protect};
pub use objects::loaded_objects;
pub use records::{reporter, settings};
pub(crate) use sanitizer::{first_forbidden, object_near};
pub(crate) use signals::{requested_termination, terminate};
pub(crate) use stack::current_stack;
pub(crate) use syscalls::divert_system_calls;
