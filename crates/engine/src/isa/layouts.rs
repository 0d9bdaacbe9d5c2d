//! Remembers how the active lanes of each pattern lie in memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpcheck_alu::Mask;

use crate::memory::Layout;
use crate::values::{Credit, Patterns};

const RECENT_BITS: u32 = 8;
const MOST_LAYOUTS: usize = 1024;

#[derive(Clone)]
pub(super) struct PatternLayout {
    pattern: u32,
    /// The bytes from one index to the next.
    scale: u32,
    /// The least delta among the lanes.
    pub least: i64,
    /// How far the greatest lies above that.
    pub span: u32,
    pub layout: Arc<Layout>,
}

pub(super) struct Layouts {
    /// Direct-mapped, by a digest that is quicker than the hash of a mask.
    recent: [Option<PatternLayout>; 1 << RECENT_BITS],
    all: FxHashMap<(u32, u32, Mask), PatternLayout>,
}

impl Layouts {
    pub fn new() -> Self {
        Self { recent: [const { None }; _], all: FxHashMap::default() }
    }

    /// Gives `None` once the access has met too many new layouts for studying them to pay.
    #[inline(always)]
    pub fn find(
        &mut self,
        (pattern, scale): (u32, u32),
        lanes: &Mask,
        patterns: &Patterns,
        credit: &mut Credit,
    ) -> Option<&PatternLayout> {
        if credit.is_spent() {
            return None;
        }
        let (warps, word) = (lanes.warp_bits(), lanes.word(lanes.warp_bits().trailing_zeros() as usize));
        let digest = (u64::from(word) << 32 | u64::from(warps)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let index = ((digest >> (64 - RECENT_BITS)) as u32 + pattern + scale * 29) as usize % (1 << RECENT_BITS);
        match &self.recent[index] {
            Some(known) if known.pattern == pattern && known.scale == scale && known.layout.lanes.is(lanes) => {
                credit.hit()
            }
            _ => self.recent[index] = Some(self.study(pattern, scale, lanes, patterns, credit)?),
        }
        self.recent[index].as_ref()
    }

    #[cold]
    fn study(
        &mut self,
        pattern: u32,
        scale: u32,
        lanes: &Mask,
        patterns: &Patterns,
        credit: &mut Credit,
    ) -> Option<PatternLayout> {
        if let Some(known) = self.all.get(&(pattern, scale, *lanes)) {
            credit.hit();
            return Some(known.clone());
        }
        credit.miss();
        let deltas = &patterns.get(pattern).deltas;
        let least = lanes.lanes().map(|lane| deltas[lane]).min()?;
        let offset = |(lane, delta): (usize, &i64)| {
            if lanes.contains(lane) { u32::try_from(delta.abs_diff(least)).ok()?.checked_mul(scale) } else { Some(0) }
        };
        let layout = Arc::new(Layout::new(lanes, deltas.iter().enumerate().map(offset).collect::<Option<_>>()?));
        let known = PatternLayout { pattern, scale, least, span: layout.highest / scale, layout };
        if self.all.len() == MOST_LAYOUTS {
            self.all.clear();
        }
        self.all.insert((pattern, scale, *lanes), known.clone());
        Some(known)
    }
}
