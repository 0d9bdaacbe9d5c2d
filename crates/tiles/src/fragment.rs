//! A matrix spread over the registers of a warp.

use warpcheck_alu::{Row, set_bits};

use crate::Element;

/// A distance in rows and columns.
pub(crate) type Step = (usize, usize);

/// Each lane holds some *items*, packed into its registers from the low bits up.
#[derive(Clone, Debug)]
pub struct Fragment {
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
    /// More than the items fill, for the `f16` operands of `wmma`: the rest repeat them, and are never read.
    pub registers: usize,
    /// For each item and lane, its index in the matrix, counted row by row.
    places: Vec<[u16; 32]>,
}

impl Fragment {
    /// In every layout, each bit of a lane's number and of an item's number stands for one step through the matrix.
    pub(crate) fn new(element: Element, lane_steps: [Step; 5], item_steps: &[Step]) -> Self {
        let walk = |steps: &[Step], bits: usize| {
            let taken = steps.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 != 0);
            taken.fold((0, 0), |(row, column), (_, step)| (row + step.0, column + step.1))
        };
        let steps = [&lane_steps, item_steps].concat();
        let (last_row, last_column) = walk(&steps, usize::MAX);
        let items = 1 << item_steps.len();
        let place = |(row, column): Step| (row * (last_column + 1) + column) as u16;
        Self {
            element,
            rows: last_row + 1,
            columns: last_column + 1,
            registers: items / element.per_register(),
            places: (0..items).map(|item| std::array::from_fn(|lane| place(walk(&steps, item << 5 | lane)))).collect(),
        }
    }

    pub fn is_wide(&self) -> bool {
        self.element == Element::F64
    }

    /// The row and column of an item.
    pub(crate) fn position(&self, lane: usize, item: usize) -> Step {
        let place = usize::from(self.places[item % self.places.len()][lane]);
        (place / self.columns, place % self.columns)
    }

    pub(crate) fn items(&self) -> usize {
        self.places.len()
    }

    /// The register and the item's lowest bit there, with its places.
    #[inline(always)]
    fn slots(&self) -> impl Iterator<Item = (usize, usize, &[u16; 32])> {
        let bits = self.element.bits().min(32);
        self.places.iter().enumerate().map(move |(item, places)| (item * bits / 32, item * bits % 32, places))
    }

    /// Fills `matrix` row by row with the bits of `f32` or `i32` values. Its length is a power of two.
    #[inline(always)]
    pub(crate) fn gather<const N: usize>(&self, registers: &[Row], matrix: &mut [u32; N]) {
        for (register, shift, places) in self.slots() {
            for (&place, &word) in places.iter().zip(&registers[register].0) {
                matrix[usize::from(place) % N] = word >> shift;
            }
        }
        self.element.widen(&mut matrix[..self.rows * self.columns]);
    }

    /// Packs a matrix whose words hold nothing but their element's bits.
    #[inline(always)]
    pub(crate) fn scatter<const N: usize>(&self, matrix: &[u32; N], registers: &mut [Row]) {
        registers.fill(Row::default());
        for (register, shift, places) in self.slots() {
            for (&place, word) in places.iter().zip(&mut registers[register].0) {
                *word |= matrix[usize::from(place) % N] << shift;
            }
        }
    }

    /// The place of each `f64`, in the order in which the registers hold them.
    #[inline(always)]
    pub(crate) fn wide_places(&self) -> impl Iterator<Item = usize> {
        self.places.as_flattened().iter().map(|&place| place.into())
    }

    /// The positions of the elements in these lanes of each register.
    pub(crate) fn positions_in(&self, lanes: &[u32]) -> impl Iterator<Item = Step> {
        (0..self.items()).flat_map(move |item| {
            set_bits(lanes[item / self.element.per_register()]).map(move |lane| self.position(lane, item))
        })
    }

    /// The lanes of each register that hold a chosen element.
    pub(crate) fn lanes_holding(&self, is_chosen: impl Fn(Step) -> bool, lanes: &mut [u32]) {
        lanes.fill(0);
        for item in 0..self.items() {
            for lane in (0..32).filter(|&lane| is_chosen(self.position(lane, item))) {
                lanes[item / self.element.per_register()] |= 1 << lane;
            }
        }
    }
}
