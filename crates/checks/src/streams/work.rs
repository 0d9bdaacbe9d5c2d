//! Who used memory, and how.

use std::sync::Arc;

use warpcheck_engine::{AccessKind, Scope, Site};
use warpcheck_report::{HostStack, Place};

use super::{Clock, Moment};

/// A submitted operation.
pub struct Work {
    pub moment: Moment,
    /// The operation itself, and all that are ordered before it.
    pub clock: Clock,
    pub stream: Arc<StreamIdentity>,
    /// The API call that submitted it.
    pub call: &'static str,
    pub stack: HostStack,
    /// The name of the kernel, for a launch.
    pub kernel: Option<Arc<str>>,
}

pub struct StreamIdentity {
    pub kind: StreamKind,
    pub created: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    Legacy,
    PerThread,
    Blocking,
    NonBlocking,
}

/// What one line of an operation does to one buffer.
pub(super) struct Use {
    pub work: Arc<Work>,
    pub usage: Usage,
    pub place: Place,
    pub site: Option<Site>,
    /// Bytes in one access; 1 for a copy.
    pub size: u32,
    /// The operation released its earlier accesses at some point, at device scope or wider.
    pub has_released: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Usage {
    /// Weak, or with a scope that leaves other kernels out.
    Plain(AccessKind),
    /// Atomic or volatile.
    Strong {
        kind: AccessKind,
        scope: Scope,
        is_observed: bool,
    },
    Allocate,
    Free,
}

impl Use {
    pub fn of_whole(work: Arc<Work>, usage: Usage) -> Arc<Self> {
        let place = Place::Host(work.stack.clone());
        Arc::new(Self { work, usage, place, site: None, size: 1, has_released: false })
    }

    pub fn hands_over_to(&self, reader: &Self) -> bool {
        let sets_flag = matches!(self.usage, Usage::Strong { .. }) && self.usage.writes();
        sets_flag && self.has_released && matches!(reader.usage, Usage::Strong { is_observed: true, .. })
    }
}

impl Usage {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Plain(AccessKind::Read) | Self::Strong { kind: AccessKind::Read, .. })
    }

    pub fn conflicts_with(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !matches!((self, other), (Self::Strong { .. }, Self::Strong { .. }))
    }

    /// A host's volatile and atomic accesses look like any other, so the device's side decides what is a flag.
    pub fn conflicts_with_host(self, kind: AccessKind) -> bool {
        (self.writes() || kind != AccessKind::Read) && !matches!(self, Self::Strong { scope: Scope::System, .. })
    }
}
