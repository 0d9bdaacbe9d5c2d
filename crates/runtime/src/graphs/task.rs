//! What a node does.

use std::sync::Arc;

use super::memory::allocation_at;
use super::{Conditional, destroy, duplicate};
use crate::{Action, Error, Fill, Result, Runtime, Transfer, require};

/// Events and graphs are given by handle.
#[derive(Clone)]
pub enum Task {
    Empty,
    Do(Action),
    Record(u64),
    Wait(u64),
    Allocate { address: u64, bytes: u64 },
    Child(u64),
    Conditional(Arc<Conditional>),
}

impl Task {
    /// Numbered as in both APIs.
    pub fn kind(&self) -> u32 {
        match self {
            Self::Do(Action::Launch(_)) => 0,
            Self::Do(Action::Copy(_)) => 1,
            Self::Do(Action::Fill(_)) => 2,
            Self::Do(Action::Host(_)) => 3,
            Self::Child(_) => 4,
            Self::Empty => 5,
            Self::Wait(_) => 6,
            Self::Record(_) => 7,
            Self::Allocate { .. } => 10,
            Self::Do(Action::Free(_)) => 11,
            Self::Conditional(_) => 13,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Do(Action::Launch(launch)) => &launch.function.name,
            Self::Do(Action::Copy(_)) => "copy",
            Self::Do(Action::Fill(_)) => "memset",
            Self::Do(Action::Host(_)) => "host function",
            Self::Child(_) => "graph",
            Self::Empty => "empty",
            Self::Wait(_) => "event wait",
            Self::Record(_) => "event record",
            Self::Allocate { .. } => "allocation",
            Self::Do(Action::Free(_)) => "free",
            Self::Conditional(_) => "conditional",
        }
    }

    /// For a node that the program describes itself. An H100 does not check a captured copy or memset.
    pub fn checked(self) -> Result<Self> {
        // A graph's own memory does not exist before the graph is launched.
        let exist = |addresses: &[u64]| addresses.iter().all(|&address| allocation_at(address).is_none());
        match &self {
            Self::Do(Action::Copy(Transfer { extent, .. }) | Action::Fill(Fill { extent, .. }))
                if extent.is_empty() =>
            {
                return Err(Error::invalid_value("a copy or memset node must move at least one byte"));
            }
            Self::Do(Action::Copy(copy)) if exist(&[copy.to.address, copy.from.address]) => {
                copy.validate(Runtime::get()?)?
            }
            Self::Do(Action::Fill(fill)) if exist(&[fill.to.address]) => fill.validate(Runtime::get()?)?,
            _ => {}
        }
        Ok(self)
    }

    /// The graphs that it runs.
    pub(super) fn bodies(&self) -> &[u64] {
        match self {
            Self::Child(graph) => std::slice::from_ref(graph),
            Self::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }

    /// Its graph can have no copy, and one executable at a time.
    pub(super) fn is_unique(&self) -> bool {
        self.manages_memory() || matches!(self, Self::Conditional(_))
    }

    pub(super) fn can_be_disabled(&self) -> bool {
        matches!(self, Self::Do(Action::Launch(_) | Action::Copy(_) | Action::Fill(_)))
    }

    pub(super) fn manages_memory(&self) -> bool {
        matches!(self, Self::Allocate { .. } | Self::Do(Action::Free(_)))
    }

    pub(super) fn require_same_kind(&self, other: &Self) -> Result<()> {
        require(self.kind() == other.kind(), || format!("the node is of another type: {}", self.name()))
    }

    pub(super) fn validate(&self) -> Result<()> {
        match self {
            Self::Do(Action::Launch(launch)) => launch.validate().map(drop),
            &Self::Do(Action::Free(address)) => {
                require(allocation_at(address) == Some(address), || "a graph can free only what a graph allocated")
            }
            _ => Ok(()),
        }
    }

    /// A node keeps a graph of its own, which later changes to the original do not reach.
    pub(super) fn adopted(self) -> Result<Self> {
        self.validate()?;
        if let Self::Child(graph) = self { duplicate(graph).map(Self::Child) } else { Ok(self) }
    }

    pub(super) fn discard(self) -> Result<()> {
        self.bodies().iter().try_for_each(|&body| destroy(body))
    }
}
