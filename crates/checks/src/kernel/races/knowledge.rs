//! A vector clock over all the threads of a grid: for each, the time before which its accesses are known of.
//!
//! It is a persistent trie by block, and a join keeps every node that it does not change. A lock or a ticket that
//! passes through a million threads therefore costs each of them a few nodes, and not a copy of the whole.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

const DIGIT_BITS: u32 = 3;
const FAN_OUT: usize = 1 << DIGIT_BITS;
const REMEMBERED_JOINS: usize = 2048;

thread_local! {
    /// Two operands and their join. After a grid barrier every block joins the same two clocks.
    static JOINS: RefCell<Vec<[Knowledge; 3]>> = const { RefCell::new(Vec::new()) };
}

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
        let index =
            FxBuildHasher.hash_one((std::ptr::from_ref(ours), std::ptr::from_ref(theirs))) as usize % REMEMBERED_JOINS;
        let recalled = JOINS.with_borrow(|joins| {
            joins
                .get(index)
                .filter(|[left, right, _]| left.is(self) && right.is(other))
                .map(|[.., joined]| joined.clone())
        });
        recalled.unwrap_or_else(|| {
            let joined = self.join_children(other, shift);
            JOINS.with_borrow_mut(|joins| {
                joins.resize(REMEMBERED_JOINS, Default::default());
                joins[index] = [self.clone(), other.clone(), joined.clone()];
            });
            joined
        })
    }

    fn join_children(&self, other: &Self, shift: u32) -> Self {
        let children: [Self; FAN_OUT] =
            std::array::from_fn(|digit| self.child(digit, shift).join(other.child(digit, shift), shift + DIGIT_BITS));
        let has_these = |it: &Self| matches!(it.0.as_deref(), Some(Node::Branch(own)) if own.iter().zip(&children).all(|(own, child)| own.is(child)));
        match (has_these(other), has_these(self)) {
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
