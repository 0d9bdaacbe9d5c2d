//! A vector clock over all the threads of a grid: for each, the time before which its accesses are known of.
//!
//! It is a persistent trie by block, and a join keeps every node that it does not change. A lock or a ticket that
//! passes through a million threads therefore costs each of them a few nodes, and not a copy of the whole.

use std::sync::Arc;

const DIGIT_BITS: u32 = 3;
const FAN_OUT: usize = 1 << DIGIT_BITS;

#[derive(Clone, Default)]
pub(super) struct Knowledge(Option<Arc<Node>>);

enum Node {
    /// `threads` is by lane, and may be short. A thread's time is the greater of its entry and `all`.
    Block {
        block: u32,
        all: u32,
        threads: Box<[u32]>,
    },
    Branch([Knowledge; FAN_OUT]),
}

impl Knowledge {
    pub fn of_block(block: u32, all: u32, mut threads: Vec<u32>) -> Self {
        threads.truncate(threads.iter().rposition(|&time| time > all).map_or(0, |last| last + 1));
        Self((all > 0 || !threads.is_empty()).then(|| Arc::new(Node::Block { block, all, threads: threads.into() })))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two are one value. Equal values that were made apart are not.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Whether an access at `time` by `thread` is known of; with no thread, whether the whole block's are.
    #[inline]
    pub fn covers(&self, wanted: u32, thread: Option<usize>, time: u32) -> bool {
        let (mut node, mut digits) = (self, wanted);
        loop {
            match node.0.as_deref() {
                None => return false,
                Some(Node::Block { block, all, threads }) => {
                    return *block == wanted
                        && (time < *all
                            || thread.and_then(|thread| threads.get(thread)).is_some_and(|&own| time < own));
                }
                Some(Node::Branch(children)) => {
                    (node, digits) = (&children[digits as usize % FAN_OUT], digits >> DIGIT_BITS)
                }
            }
        }
    }

    #[inline]
    pub fn learn(&mut self, other: &Self) {
        if !other.is_empty() && !self.is(other) {
            *self = self.join(other, 0);
        }
    }

    /// Where the two are equal this gives `other`, which is the more widely shared.
    fn join(&self, other: &Self, shift: u32) -> Self {
        let (Some(ours), Some(theirs)) = (self.0.as_deref(), other.0.as_deref()) else {
            return if other.is_empty() { self } else { other }.clone();
        };
        if self.is(other) {
            return other.clone();
        }
        if let (
            Node::Block { block, all, threads },
            Node::Block { block: their_block, all: their_all, threads: their_threads },
        ) = (ours, theirs)
            && block == their_block
        {
            let ours = |thread: usize| threads.get(thread).map_or(*all, |&own| own.max(*all));
            let theirs = |thread: usize| their_threads.get(thread).map_or(*their_all, |&own| own.max(*their_all));
            // The last index stands for all the threads beyond.
            let lanes = 0..=threads.len().max(their_threads.len());
            return match (
                lanes.clone().all(|lane| ours(lane) <= theirs(lane)),
                lanes.clone().all(|lane| ours(lane) >= theirs(lane)),
            ) {
                (true, _) => other.clone(),
                (_, true) => self.clone(),
                _ => Self::of_block(
                    *block,
                    *all.max(their_all),
                    lanes.map(|lane| ours(lane).max(theirs(lane))).collect(),
                ),
            };
        }
        let children: [Self; FAN_OUT] =
            std::array::from_fn(|digit| self.child(digit, shift).join(other.child(digit, shift), shift + DIGIT_BITS));
        let has_these = |node: &Node| matches!(node, Node::Branch(own) if own.iter().zip(&children).all(|(own, child)| own.is(child)));
        match (has_these(theirs), has_these(ours)) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => Self(Some(Arc::new(Node::Branch(children)))),
        }
    }

    /// A block's node counts as a branch whose only child it is.
    fn child(&self, digit: usize, shift: u32) -> &Self {
        static NOTHING: Knowledge = Knowledge(None);
        match self.0.as_deref() {
            Some(Node::Branch(children)) => &children[digit],
            Some(Node::Block { block, .. }) if (block >> shift) as usize % FAN_OUT == digit => self,
            _ => &NOTHING,
        }
    }
}
