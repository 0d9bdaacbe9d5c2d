//! A finding as the checked process states it, before host addresses become lines.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Kind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    pub level: Level,
    pub message: String,
    pub primary: Label,
    /// Other lines that take part, each shown with its source.
    pub related: Vec<Label>,
    pub notes: Vec<Note>,
    pub help: Option<String>,
    /// The demangled name of the kernel at fault, without its parameters.
    pub kernel: Option<String>,
    /// Findings of one kind with equal causes are shown as one, even when their lines differ.
    pub cause: Option<String>,
    pub pictures: Vec<Picture>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Note,
    Warning,
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub place: Place,
    pub text: String,
}

/// One line of context. With a place it reads "TEXT at FILE:LINE".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub text: String,
    pub place: Option<Place>,
}

/// A call stack, innermost frame first. A report shows the first frame that is the user's own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    /// Inlined and real device calls alike.
    Device(Vec<Frame>),
    Host(HostStack),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// Empty for PTX without line information; `line` then counts lines of the PTX.
    pub file: String,
    pub line: u32,
    /// From 1; 0 when unknown.
    pub column: u32,
    /// Possibly mangled.
    pub function: String,
}

/// Addresses inside the calling (or faulting) instructions of a host thread.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostStack(pub Arc<[u64]>);

/// Facts that a page draws better than words say them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Picture {
    /// The threads of one block that are at fault, by linear index.
    Threads { caption: String, grid: [u32; 3], block: [u32; 3], block_index: [u32; 3], threads: Vec<u32> },
    /// Ranges of elements, which may lie outside `0..elements`.
    Buffer { caption: String, elements: u64, marked: Vec<std::ops::Range<i64>> },
}

impl Finding {
    pub fn new(kind: Kind, level: Level, message: impl Into<String>, place: Place, label: impl Into<String>) -> Self {
        Self {
            kind,
            level,
            message: message.into(),
            primary: Label { place, text: label.into() },
            related: Vec::new(),
            notes: Vec::new(),
            help: None,
            kernel: None,
            cause: None,
            pictures: Vec::new(),
        }
    }

    pub fn related(mut self, place: Place, text: impl Into<String>) -> Self {
        self.related.push(Label { place, text: text.into() });
        self
    }

    pub fn note(mut self, text: impl Into<String>, place: impl Into<Option<Place>>) -> Self {
        self.notes.push(Note { text: text.into(), place: place.into() });
        self
    }

    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help = Some(text.into());
        self
    }

    pub fn cause(mut self, cause: impl Into<String>) -> Self {
        self.cause = Some(cause.into());
        self
    }

    pub fn picture(mut self, picture: Picture) -> Self {
        self.pictures.push(picture);
        self
    }
}
