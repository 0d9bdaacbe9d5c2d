//! Words that several checkers use.

use warpcheck_engine::AccessKind;

/// The verb for an access, and its participle.
pub(crate) fn verb_forms(kind: AccessKind) -> (&'static str, &'static str) {
    match kind {
        AccessKind::Read => ("reads", "read"),
        AccessKind::Write => ("writes", "written"),
        AccessKind::Atomic => ("updates", "updated atomically"),
    }
}

/// The element of `size` bytes that holds this byte.
pub(crate) fn position(byte: u64, size: u32) -> String {
    if size > 1 { format!("element {}", byte / u64::from(size)) } else { format!("byte {byte}") }
}
