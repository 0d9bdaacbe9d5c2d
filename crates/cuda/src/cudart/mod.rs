//! The runtime API, by family.

mod copies;
mod device;
mod errors;
mod events;
mod functions;
mod launch;
mod managed;
mod memory;
mod pieces;
mod pools;
mod properties;
mod refused;
mod registration;
mod streams;

use std::sync::Arc;

use errors::status;
use warpcheck_runtime::{Action, Operation, Result, Runtime, Stream};

/// The runtime, and the stream that a handle names.
fn on_stream(handle: u64) -> Result<(&'static Runtime, Arc<Stream>)> {
    let runtime = Runtime::get()?;
    Ok((runtime, runtime.stream(handle)?))
}

fn submit(stream: u64, action: Action) -> Result<()> {
    let (runtime, stream) = on_stream(stream)?;
    runtime.submit(&stream, &Operation::new(action))
}

/// For the calls that take no stream.
fn perform(action: Action) -> Result<()> {
    let (runtime, stream) = on_stream(Stream::NULL)?;
    runtime.perform(&stream, &Operation::new(action))
}
