//! Contexts, and each thread's stack of them.
//!
//! All contexts share the one device's streams, limits and addresses. A context owns the memory allocated in it.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock};

use crate::{Code, Error, Handles, Result, Runtime, require};

#[derive(Default)]
pub struct Context {
    pub flags: AtomicU32,
}

static CONTEXTS: Handles<Context> = Handles::new("context", Code::ContextIsDestroyed);
static PRIMARY: LazyLock<u64> = LazyLock::new(|| CONTEXTS.insert(Context::default()));
static PRIMARY_RETAINS: AtomicU32 = AtomicU32::new(0);
static IS_PRIMARY_IMPLICIT: AtomicBool = AtomicBool::new(false);

thread_local! {
    // The top is apart, with no destructor, since static destructors still make calls.
    static TOP: Cell<u64> = const { Cell::new(0) };
    static BELOW: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// The calling thread's context, or 0.
pub fn top() -> u64 {
    TOP.get()
}

/// For a call that needs a context.
pub fn current() -> Result<u64> {
    match top() {
        0 => Err(Error::new(Code::DeviceUninitialized, "this thread has no current context")
            .help("each thread needs its own cuCtxSetCurrent or cuCtxPushCurrent.")),
        handle if handle == primary() && !is_primary_active() => Err(Error::new(
            Code::ContextIsDestroyed,
            "the thread's context is the primary one, which has been released",
        )),
        handle => get(handle).map(|_| handle),
    }
}

pub fn get(handle: u64) -> Result<Arc<Context>> {
    require(handle != 0, || "the context is null")?;
    CONTEXTS.get(handle)
}

pub fn primary() -> u64 {
    *PRIMARY
}

/// Gives a thread that has no context the primary one, which then lasts as long as the process.
pub fn enter_implicitly() {
    if top() == 0 || top() == primary() && !is_primary_active() {
        IS_PRIMARY_IMPLICIT.store(true, Relaxed);
        TOP.set(primary());
    }
}

pub fn is_primary_active() -> bool {
    IS_PRIMARY_IMPLICIT.load(Relaxed) || PRIMARY_RETAINS.load(Relaxed) > 0
}

pub fn retain_primary() -> u64 {
    PRIMARY_RETAINS.fetch_add(1, Relaxed);
    primary()
}

pub fn release_primary() -> Result<()> {
    let is_balanced = PRIMARY_RETAINS.fetch_update(Relaxed, Relaxed, |retains| retains.checked_sub(1)).is_ok();
    if !is_balanced && !is_primary_active() {
        return Err(Error::new(Code::DeviceUninitialized, "the primary context is released more often than retained"));
    }
    if is_primary_active() { Ok(()) } else { clear(primary()) }
}

/// The new context becomes the thread's.
pub fn create(flags: u32) -> Result<u64> {
    let handle = CONTEXTS.insert(Context { flags: flags.into() });
    push(handle).map(|()| handle)
}

pub fn destroy(handle: u64) -> Result<()> {
    if handle == primary() {
        return Err(Error::new(Code::DeviceUninitialized, "the primary context is released, and not destroyed"));
    }
    get(handle).and_then(|_| CONTEXTS.remove(handle))?;
    if top() == handle {
        pop()?;
    }
    clear(handle)
}

/// Ends the context's work and frees its memory, also on a device that has failed.
pub fn clear(handle: u64) -> Result<()> {
    let runtime = Runtime::get_even_if_failed()?;
    if runtime.synchronise().is_ok() {
        runtime.free_owned_by(handle);
    }
    Ok(())
}

pub fn push(handle: u64) -> Result<()> {
    get(handle)?;
    let covered = TOP.replace(handle);
    if covered != 0 {
        _ = BELOW.try_with(|below| below.borrow_mut().push(covered));
    }
    Ok(())
}

pub fn pop() -> Result<u64> {
    if top() == 0 {
        return Err(Error::new(Code::DeviceUninitialized, "this thread has no context to pop"));
    }
    Ok(TOP.replace(BELOW.try_with(|below| below.borrow_mut().pop()).ok().flatten().unwrap_or(0)))
}

/// Replaces the top of the stack. The handle 0 pops it.
pub fn set(handle: u64) -> Result<()> {
    match handle {
        0 if top() == 0 => Ok(()),
        0 => pop().map(drop),
        _ => get(handle).map(|_| TOP.set(handle)),
    }
}
