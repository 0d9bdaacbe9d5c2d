//! The members of a family that are not yet complete, and which of them can start.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpcheck_checks::family::{Member, Turn};

use crate::operation::Job;

#[derive(Default)]
pub(super) struct Tree {
    nodes: FxHashMap<u64, Node>,
    /// The deepest first, which keeps the number of pending members small.
    ready: BTreeSet<(Reverse<usize>, u64)>,
    latest: u64,
}

struct Node {
    member: Arc<Member>,
    /// Taken when it starts.
    job: Option<Job>,
    /// The siblings that it still waits for.
    awaited: usize,
    followers: Vec<u64>,
    /// Counts its own work, and its children that are under way.
    unfinished: usize,
    tails: VecDeque<u64>,
}

impl Tree {
    pub fn new_id(&mut self) -> u64 {
        self.latest += 1;
        self.latest
    }

    /// `submitter` is under way, and is absent for the root.
    pub fn add(&mut self, member: Arc<Member>, submitter: Option<u64>, job: Job) {
        let (id, mut awaited) = (member.id, 0);
        let submitter = submitter.and_then(|id| self.nodes.get_mut(&id));
        match &member.turn {
            Turn::Tail => {
                submitter.into_iter().for_each(|submitter| submitter.tails.push_back(id));
                awaited = 1;
            }
            Turn::InStream { after, .. } => {
                submitter.into_iter().for_each(|submitter| submitter.unfinished += 1);
                for earlier in after.latest() {
                    self.nodes.entry(earlier).and_modify(|earlier| {
                        earlier.followers.push(id);
                        awaited += 1;
                    });
                }
            }
        }
        self.ready.extend((awaited == 0).then_some((Reverse(member.depth), id)));
        let node =
            Node { member, job: Some(job), awaited, followers: Vec::new(), unfinished: 1, tails: VecDeque::new() };
        self.nodes.insert(id, node);
    }

    pub fn take_ready(&mut self) -> Option<(Arc<Member>, Job)> {
        let node = self.nodes.get_mut(&self.ready.pop_first()?.1)?;
        Some((node.member.clone(), node.job.take()?))
    }

    /// The member's own work has ended. That may complete it, and then its ancestors.
    pub fn end(&mut self, mut id: u64) {
        while let Some(node) = self.nodes.get_mut(&id) {
            node.unfinished -= 1;
            if node.unfinished > 0 {
                return;
            }
            if !node.member.is_tail()
                && let Some(tail) = node.tails.pop_front()
            {
                node.unfinished = 1;
                return self.release(tail);
            }
            let Some(Node { member, followers, tails, .. }) = self.nodes.remove(&id) else { return };
            member.complete();
            followers.into_iter().for_each(|follower| self.release(follower));
            let Some(parent) = member.parent.as_ref().and_then(|parent| self.nodes.get_mut(&parent.id)) else { return };
            tails.into_iter().rev().for_each(|tail| parent.tails.push_front(tail));
            id = parent.member.id;
        }
    }

    /// How many members are not complete.
    pub fn pending(&self) -> usize {
        self.nodes.len()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    fn release(&mut self, id: u64) {
        if let Some(node) = self.nodes.get_mut(&id) {
            node.awaited -= 1;
            self.ready.extend((node.awaited == 0).then_some((Reverse(node.member.depth), id)));
        }
    }
}
