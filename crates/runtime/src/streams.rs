//! Streams, and how the host waits for them.

use std::cell::OnceCell;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpcheck_checks::streams::{StreamIdentity, StreamKind};

use crate::graphs::capture;
use crate::properties::STREAM_PRIORITIES;
use crate::{Call, Result, Runtime, new_handle, require_flags};

pub struct Stream {
    pub id: u64,
    pub priority: i32,
    pub context: u64,
    /// Hints that have no effect here, by number, for the program to read back.
    pub attributes: Mutex<FxHashMap<i32, [u8; 64]>>,
    pub(crate) queue: usize,
    pub(crate) identity: Arc<StreamIdentity>,
}

impl Stream {
    /// The handles and the flag that both APIs share.
    pub const NULL: u64 = 0;
    pub const LEGACY: u64 = 1;
    pub const PER_THREAD: u64 = 2;
    pub const NON_BLOCKING: u32 = 1;

    pub(crate) fn legacy() -> Arc<Self> {
        Self::new(0, StreamKind::Legacy, 0)
    }

    fn new(queue: usize, kind: StreamKind, priority: i32) -> Arc<Self> {
        let created = matches!(kind, StreamKind::Blocking | StreamKind::NonBlocking).then(|| Call::current().place());
        let identity = Arc::new(StreamIdentity { kind, created });
        Arc::new(Self {
            id: new_handle(),
            priority,
            context: crate::contexts::top(),
            attributes: Mutex::default(),
            queue,
            identity,
        })
    }

    pub fn kind(&self) -> StreamKind {
        self.identity.kind
    }

    pub fn flags(&self) -> u32 {
        if self.kind() == StreamKind::NonBlocking { Self::NON_BLOCKING } else { 0 }
    }
}

impl Drop for Stream {
    /// What is queued still runs.
    fn drop(&mut self) {
        if let Some(runtime) = Runtime::if_started().filter(|_| !crate::process::is_forked_from_user()) {
            runtime.scheduler.close_queue(self.queue);
        }
    }
}

impl Runtime {
    /// The stream has no handle until it is put in [`Runtime::streams`].
    pub fn create_stream(&self, flags: u32, priority: i32) -> Result<Arc<Stream>> {
        require_flags(flags, Stream::NON_BLOCKING)?;
        let kind = if flags == 0 { StreamKind::Blocking } else { StreamKind::NonBlocking };
        let (least, greatest) = STREAM_PRIORITIES;
        Ok(Stream::new(self.scheduler.open_queue(kind), kind, priority.clamp(greatest, least)))
    }

    pub(crate) fn create_graph_stream(&self) -> Arc<Stream> {
        Stream::new(self.scheduler.open_queue(StreamKind::Graph), StreamKind::Graph, 0)
    }

    pub fn stream(&self, handle: u64) -> Result<Arc<Stream>> {
        match handle {
            Stream::NULL if Call::has_per_thread_stream() => Ok(self.own_stream()),
            Stream::NULL | Stream::LEGACY => Ok(self.legacy_stream.clone()),
            Stream::PER_THREAD => Ok(self.own_stream()),
            _ => self.streams.get(handle),
        }
    }

    pub fn synchronise(&'static self) -> Result<()> {
        self.wait_for(&self.scheduler.everything())
    }

    /// For the program's own request, which a capture forbids.
    pub fn synchronise_device(&'static self) -> Result<()> {
        capture::forbid_waiting_for_device()?;
        self.synchronise()
    }

    pub fn synchronise_stream(&'static self, stream: &Stream) -> Result<()> {
        capture::forbid_in(stream).and_then(|()| capture::forbid_waiting())?;
        self.wait_for(&self.scheduler.position(stream))
    }

    pub fn query_stream(&'static self, stream: &Stream) -> Result<()> {
        capture::forbid_in(stream).and_then(|()| capture::forbid_waiting())?;
        self.query(&self.scheduler.position(stream))
    }

    /// Static destructors run after the thread's own stream is gone, and get the legacy one.
    fn own_stream(&self) -> Arc<Stream> {
        thread_local! {
            static OWN: OnceCell<Arc<Stream>> = const { OnceCell::new() };
        }
        let create = || Stream::new(self.scheduler.open_queue(StreamKind::PerThread), StreamKind::PerThread, 0);
        OWN.try_with(|own| own.get_or_init(create).clone()).unwrap_or_else(|_| self.legacy_stream.clone())
    }
}
