//! Events.

use std::sync::Arc;

use warpcheck_runtime::graphs::Task;
use warpcheck_runtime::{Event, Result, Runtime, require, require_flags};

use super::{in_context, on_stream, status};
use crate::pointers::Out;

exports! {
    status;

    fn cudaEventCreate(out: Out<u64>) { out.set(in_context()?.events.insert(Event::new(0)?)) }
    fn cudaEventCreateWithFlags & cuEventCreate(out: Out<u64>, flags: u32) { out.set(in_context()?.events.insert(Event::new(flags)?)) }
    fn cudaEventDestroy & cuEventDestroy_v2 & cuEventDestroy(handle: u64) { Runtime::get()?.events.remove(handle).map(drop) }
    fn cudaEventRecord | cudaEventRecord_ptsz & cuEventRecord | cuEventRecord_ptsz(handle: u64, stream: u64) { record(handle, stream) }

    fn cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz & cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(handle: u64, stream: u64, flags: u32) {
        require_flags(flags, Event::EXTERNAL)?;
        let is_node = flags != 0 && on_stream(stream)?.1.capture(|| event(handle).map(|_| Task::Record(handle)))?;
        if is_node { Ok(()) } else { record(handle, stream) }
    }

    fn cudaEventSynchronize & cuEventSynchronize(handle: u64) { Runtime::get()?.synchronise_event(&*event(handle)?) }
    fn cudaEventQuery & cuEventQuery(handle: u64) { Runtime::get()?.query_event(&*event(handle)?) }

    fn cudaEventElapsedTime & cuEventElapsedTime & cuEventElapsedTime_v2(milliseconds: Out<f32>, start: u64, end: u64) {
        require(!milliseconds.is_null(), || "the pointer for the time is null")?;
        milliseconds.set(Runtime::get()?.elapsed_milliseconds(&*event(start)?, &*event(end)?)?)
    }
}

pub fn event(handle: u64) -> Result<Arc<Event>> {
    Runtime::get()?.events.get(handle)
}

fn record(handle: u64, stream: u64) -> Result<()> {
    let (runtime, stream) = on_stream(stream)?;
    runtime.record_event(&*event(handle)?, &stream)
}
