//! The problem on the grid: nodes, walls, source and receivers.

use std::f64::consts::PI;

use gpu_common::driver::{DeviceRepr, ValidAsZeroBits};
use gpu_common::{Precision, Real, Result, require};

/// Steps 0 and 1 are the silence that the scheme starts from.
pub const FIRST_STEP: usize = 2;
/// Keeps a plane's size within 32 bits and the number of planes within a launch.
pub const LONGEST_SIDE: usize = 40_000;
const MOST_STEPS: usize = 100_000_000;
const MOST_RECEIVERS: usize = 256;
pub const ROOT_3: f64 = 1.7320508075688772;

#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) nodes: [usize; 3],
    pub(crate) walls: Walls,
    pub(crate) steps: usize,
    source: Point,
    receivers: Vec<Point>,
    drive: Vec<f64>,
}

impl Model {
    /// Positions are in nodes and may lie between them. The source gains `drive[n]` at step n, and 0 past its end.
    pub fn new(
        nodes: [usize; 3],
        walls: Walls,
        source: Point,
        receivers: &[Point],
        drive: Vec<f64>,
        steps: usize,
    ) -> Result<Model> {
        require!(
            nodes.iter().all(|side| (3..=LONGEST_SIDE).contains(side)),
            "each side must have from 3 to {LONGEST_SIDE} nodes, not {nodes:?}"
        );
        require!(
            (FIRST_STEP..=MOST_STEPS).contains(&steps),
            "a run must have from 2 to {MOST_STEPS} steps, not {steps}"
        );
        require!((1..=MOST_RECEIVERS).contains(&receivers.len()), "there must be from 1 to {MOST_RECEIVERS} receivers");
        for (name, point) in [("source", &source)].into_iter().chain(receivers.iter().map(|at| ("receiver", at))) {
            let axes = || point.0.into_iter().zip(nodes.map(|side| (side - 1) as f64));
            require!(
                axes().all(|(at, last)| (0.0..=last).contains(&at)),
                "the {name} at node {:?} is outside the grid of {nodes:?} nodes",
                point.0
            );
            require!(
                walls.rule == Rule::Cell || axes().filter(|&(at, last)| at < 1.0 || at > last - 1.0).count() < 2,
                "the {name} is on an edge or in a corner, which the face rule cuts off from the room"
            );
        }
        Ok(Model { nodes, walls, steps, source, receivers: receivers.to_vec(), drive })
    }

    pub fn nodes(&self) -> [usize; 3] {
        self.nodes
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    pub(crate) fn drive<R: Real>(&self, step: usize) -> R {
        R::nearest(self.drive.get(step).copied().unwrap_or(0.0))
    }

    pub(crate) fn source_taps(&self) -> impl Iterator<Item = Tap> {
        self.source.taps()
    }

    pub(crate) fn receiver_taps(&self) -> impl Iterator<Item = Tap> {
        self.receivers.iter().copied().flat_map(Point::taps)
    }

    /// `trace` holds, step by step, the pressure at each of the receivers' taps.
    pub(crate) fn responses<R: Real>(&self, trace: &[R]) -> Vec<Vec<f64>> {
        let (width, mut first) = (self.receiver_taps().count(), 0);
        let responses = self.receivers.iter().map(|receiver| {
            let weights: Vec<_> = receiver.taps().map(|tap| tap.weight).collect();
            let mix = |row: &[R]| weights.iter().zip(&row[first..]).map(|(weight, &at)| weight * at.into()).sum();
            let response = trace.chunks(width).take(self.steps).map(mix).collect();
            first += weights.len();
            response
        });
        responses.collect()
    }
}

/// `signal[n] - signal[n - 2]`. Driving with it cancels the two modes of a rigid room that grow without bound.
pub fn differenced(signal: &[f64]) -> Vec<f64> {
    let delayed = [0.0; 2].iter().chain(signal);
    signal.iter().chain(&[0.0; 2]).zip(delayed).map(|(now, before)| now - before).collect()
}

/// sin²(π (n - 2) / 40) for steps 2 to 42.
pub fn baseline_pulse() -> Vec<f64> {
    (0..=42usize).map(|step| (PI * step.saturating_sub(FIRST_STEP) as f64 / 40.0).sin().powi(2)).collect()
}

/// A position in nodes. One that lies between nodes is spread over its neighbours, linearly along each axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point(pub [f64; 3]);

impl Point {
    fn taps(self) -> impl Iterator<Item = Tap> {
        let corners = (0..8).map(move |corner| {
            let node: [f64; 3] = std::array::from_fn(|axis| self.0[axis].floor() + f64::from(corner >> axis & 1));
            let weight = node.iter().zip(self.0).map(|(node, at)| 1.0 - (node - at).abs()).product();
            Tap { weight, node: node.map(|at| at as u32), padding: 0 }
        });
        corners.filter(|tap| tap.weight > 0.0)
    }
}

/// A node that the source drives or a receiver reads, as the kernels see it.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Tap {
    pub weight: f64,
    pub node: [u32; 3],
    padding: u32,
}

// SAFETY: it is plain data, laid out as the kernel's struct.
unsafe impl DeviceRepr for Tap {}
// SAFETY: as above.
unsafe impl ValidAsZeroBits for Tap {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Rule {
    /// Finite volumes: the walls lie half a spacing beyond the outer nodes. Second-order accurate
    Cell,
    /// The outer nodes lie on the walls and follow their inward neighbour. First-order accurate
    Face,
}

/// Walls of one material, the same at every frequency.
#[derive(Clone, Copy, Debug)]
pub struct Walls {
    pub(crate) rule: Rule,
    admittance: f64,
}

impl Walls {
    /// `absorption` is the share of the energy that a wave loses when it meets the wall head on.
    pub fn absorbing(rule: Rule, absorption: f64) -> Result<Walls> {
        require!((0.0..=1.0).contains(&absorption), "the absorption must be from 0 to 1, not {absorption}");
        let reflection = (1.0 - absorption).sqrt();
        Ok(Walls { rule, admittance: (1.0 - reflection) / (1.0 + reflection) })
    }

    /// From the face rule's own coefficient wR, which is a reflection factor only in one dimension.
    pub fn with_coefficient(rule: Rule, coefficient: f64) -> Result<Walls> {
        require!((0.0..=1.0).contains(&coefficient), "the wall coefficient must be from 0 to 1, not {coefficient}");
        Ok(Walls { rule, admittance: (1.0 - coefficient) / ((1.0 + coefficient) * ROOT_3) })
    }

    /// The share of the pressure that returns from a low-frequency wave that meets the wall head on.
    pub fn reflection(self) -> f64 {
        (1.0 - self.admittance) / (1.0 + self.admittance)
    }

    /// Rounded so that a constant pressure never grows, which it does if 1/3 is rounded up.
    pub(crate) fn coefficients<R: Real>(self) -> Coefficients<R> {
        let third = match R::PRECISION {
            Precision::F32 => (1.0f32 / 3.0).next_down().into(),
            Precision::F64 => 1.0 / 3.0,
        };
        let wall = match self.rule {
            Rule::Cell => {
                [1.0, 2.0, 3.0].map(|walls| walls * self.admittance / (2.0 * ROOT_3)).map(|g| R::nearest(g / (1.0 + g)))
            }
            Rule::Face => {
                let inward = R::nearest(2.0 / (1.0 + self.admittance * ROOT_3));
                [inward, inward - R::nearest(1.0), R::nearest(0.0)]
            }
        };
        Coefficients { third: R::nearest(third), wall }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Coefficients<R> {
    pub third: R,
    /// Cell rule: G / (1 + G) for a node at one, two and three walls. Face rule: 1 + wR and wR.
    pub wall: [R; 3],
}
