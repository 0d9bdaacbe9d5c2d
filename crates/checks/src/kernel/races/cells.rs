//! The history of a page of global memory whose accesses are scattered: four marks for each word.
//!
//! ThreadSanitizer's shadow is like this, but forgets an access when a cell is full. Here a mark is left out only if
//! every race with it is also a race with one that stays (see `history`). Otherwise its line goes back to records.

use super::history::{LINE, Page, for_each_line};
use super::judge::Judge;
use super::marks::{Kinds, Mark, Marker, WORD};
use super::record::{Class, Record};

const MARKS: usize = 4;
const WORDS_IN_LINE: usize = LINE as usize / WORD as usize;

/// Filled from the front, with 0 for no mark.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell([Mark; MARKS]);

pub(super) struct Cells {
    by_word: Box<[Cell]>,
    /// The lines whose history is in records.
    listed: u64,
}

/// The page that cells belong to.
pub(super) struct Home<'a> {
    pub index: usize,
    pub records: &'a mut Page,
}

impl Cells {
    /// Takes over all the records that fit.
    #[cold]
    pub fn new(words: usize, home: &mut Home<'_>, marker: &mut Marker<'_>) -> Self {
        let mut cells = Self { by_word: vec![Cell::default(); words].into(), listed: 0 };
        std::mem::take(home.records).for_each_record(|record| cells.add(home, record, marker, None));
        cells
    }

    pub fn address(&self) -> usize {
        self.by_word.as_ptr().addr()
    }

    /// Judges an access against the history, and adds it. Without a judge it is only added.
    #[inline(never)]
    pub fn add(
        &mut self,
        home: &mut Home<'_>,
        new: &Record,
        marker: &mut Marker<'_>,
        mut judge: Option<&mut Judge<'_, '_>>,
    ) {
        for_each_line(new, |_, part| {
            let count = usize::from(part.count);
            let mut fits = |index: &usize| {
                let one = part.keeping(*index..index + 1);
                one.is_some_and(|one| self.add_one(home.index, &one, marker, judge.as_deref_mut()))
            };
            let done = (0..count).take_while(&mut fits).count();
            if let Some(rest) = part.keeping(done..count) {
                self.list(home, &rest, marker.kinds);
                home.records.add(home.index, rest, judge.as_deref_mut());
            }
        });
    }

    /// Says whether one lane's access found room.
    #[inline(always)]
    pub fn add_one(
        &mut self,
        page: usize,
        one: &Record,
        marker: &mut Marker<'_>,
        mut judge: Option<&mut Judge<'_, '_>>,
    ) -> bool {
        let Some(mark) = marker.mark(one).filter(|_| !self.is_listed(one)) else { return false };
        (usize::from(one.start / WORD)..usize::from(one.end.div_ceil(WORD))).all(|word| {
            let cell = &mut self.by_word[word];
            match judge.as_deref_mut() {
                Some(judge) if cell.0[0] != 0 => cell.meet(page, word, (one, mark), marker.kinds, judge),
                _ => cell.push(mark),
            }
        })
    }

    #[inline]
    fn is_listed(&self, within_line: &Record) -> bool {
        self.listed >> (u32::from(within_line.start) / LINE) & 1 != 0
    }

    /// Turns the marks of a line into records.
    #[cold]
    fn list(&mut self, home: &mut Home<'_>, within_line: &Record, kinds: &Kinds) {
        if self.is_listed(within_line) {
            return;
        }
        let line = u32::from(within_line.start) / LINE;
        self.listed |= 1 << line;
        let mut before = Cell::default();
        for (word, cell) in self.by_word.iter().enumerate().skip(line as usize * WORDS_IN_LINE).take(WORDS_IN_LINE) {
            for mark in cell.marks() {
                let record = kinds.record(mark, word);
                // A wide access has its mark on each of its words.
                if usize::from(record.start / WORD) == word || !before.0.contains(&mark) {
                    home.records.add(home.index, record, None);
                }
            }
            before = *cell;
        }
    }
}

impl Cell {
    #[inline(always)]
    fn marks(self) -> impl Iterator<Item = Mark> {
        self.0.into_iter().take_while(|&mark| mark != 0)
    }

    #[inline(always)]
    fn push(&mut self, mark: Mark) -> bool {
        self.0.iter_mut().find(|slot| **slot == 0).map(|slot| *slot = mark).is_some()
    }

    /// Judges an access against the marks and drops those that it stands for. Says whether it is now accounted for.
    fn meet(
        &mut self,
        page: usize,
        word: usize,
        (one, new): (&Record, Mark),
        kinds: &Kinds,
        judge: &mut Judge<'_, '_>,
    ) -> bool {
        let (bytes, mut kept) = (kinds.of(new).bytes, 0);
        for old in std::mem::take(self).marks() {
            let (kind, distance) = (kinds.of(old), kinds.distance(old, new));
            let is_same_block = distance < kinds.block_width();
            let is_superseded = if kind.bytes & bytes == 0 {
                false
            } else if distance == 0 || is_same_block && kind.stamp.time < judge.order.floor {
                one.class.subsumes(kind.stamp.class)
            } else {
                (distance < 32 || judge.keeps_readers || kind.stamp.class.conflicts(one.class, is_same_block))
                    && judge.is_superseded(page, &kinds.record(old, word), one)
            };
            self.0[kept] = old;
            kept += usize::from(!is_superseded || kind.bytes & !bytes != 0);
        }
        self.0.get_mut(kept).map(|slot| *slot = new).is_some() || self.make_do(new, kinds, judge.keeps_readers)
    }

    /// Leaves out the new mark, or an old one in its favour, if that loses no race.
    #[inline]
    fn make_do(&mut self, new: Mark, kinds: &Kinds, keeps_readers: bool) -> bool {
        let new_kind = kinds.of(new);
        let may_thin = !keeps_readers && !new_kind.stamp.class.is_volatile();
        let (mut first_rival, mut spare) = (None, None);
        for (slot, old) in self.0.into_iter().enumerate() {
            let kind = kinds.of(old);
            let is_own_write = kinds.distance(old, new) == 0
                && (kind.stamp.class, kind.stamp.time) == (Class::Write, new_kind.stamp.time);
            if is_own_write && new_kind.bytes & !kind.bytes == 0 {
                return true;
            }
            if may_thin && (kind.stamp.class, kind.bytes) == (new_kind.stamp.class, new_kind.bytes) {
                let first = *first_rival.get_or_insert(old);
                // Rivals in the running block all lie after its latest barrier, or the new mark would stand for them.
                let far = if kinds.distance(first, new) < kinds.block_width() { 32 } else { kinds.block_width() };
                if kinds.distance(first, old) >= far {
                    return true;
                }
                spare = (old != first && kinds.distance(first, new) >= far).then_some(slot).or(spare);
            }
        }
        spare.map(|slot| self.0[slot] = new).is_some()
    }
}
