//! The impulse response of a box-shaped room, by the seven-point finite-difference scheme at Courant number 1/√3.
//!
//! A [`Layout`] turns metres into nodes, a [`Model`] is what [`simulate`] runs, and [`audio`] and [`decay`] make
//! its raw response into something to listen to and to measure.

pub mod audio;
mod cpu;
pub mod decay;
mod gpu;
mod layout;
mod model;
mod tiling;

pub use gpu::GpuRoom;
use gpu_common::memory::{self, Bytes};
use gpu_common::{Device, Precision, Real, Result};
pub use layout::{Layout, SPEED_OF_SOUND};
pub use model::{FIRST_STEP, Model, Point, Rule, Walls, baseline_pulse, differenced};
pub use tiling::FUSED_STEPS;

/// How many steps the GPU takes in one pass over memory. The results are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Pass {
    #[value(name = "1")]
    Single,
    /// Faster for a large room, in twice the memory
    #[value(name = "3")]
    Fused,
}

impl Pass {
    pub fn suiting(device: &Device, model: &Model, precision: Precision) -> Pass {
        // A smaller grid stays in the cache anyway, and its tiles would be mostly halo.
        const FEWEST_FUSED_NODES: usize = 1 << 18;
        let is_large = model.nodes.iter().product::<usize>() >= FEWEST_FUSED_NODES;
        let needed = memory_needed(device, model, precision, Pass::Fused);
        match device {
            Device::Gpu(gpu) if is_large && gpu.require_memory(needed).is_ok() => Pass::Fused,
            _ => Pass::Single,
        }
    }
}

/// The pressure at each receiver at each step. `progress` is told how many steps are done.
pub fn simulate(
    device: &Device,
    model: &Model,
    precision: Precision,
    pass: Pass,
    progress: impl FnMut(usize),
) -> Result<Vec<Vec<f64>>> {
    let needed = memory_needed(device, model, precision, pass);
    match device {
        Device::Cpu => memory::require(needed),
        Device::Gpu(gpu) => gpu.require_memory(needed),
    }?;
    match precision {
        Precision::F32 => simulate_in::<f32>(device, model, pass, progress),
        Precision::F64 => simulate_in::<f64>(device, model, pass, progress),
    }
}

fn simulate_in<R: Real>(
    device: &Device,
    model: &Model,
    pass: Pass,
    mut progress: impl FnMut(usize),
) -> Result<Vec<Vec<f64>>> {
    let trace = match device {
        Device::Cpu => cpu::simulate::<R>(model, progress)?,
        Device::Gpu(gpu) => {
            const STEPS_BETWEEN_REPORTS: usize = 96;
            let mut room = GpuRoom::<R>::new(gpu, model, pass)?;
            while room.step() < model.steps {
                room.advance(STEPS_BETWEEN_REPORTS)?;
                gpu.wait()?;
                progress(room.step().min(model.steps));
            }
            room.trace()?
        }
    };
    Ok(model.responses(&trace))
}

/// The memory that the fields and the receivers' traces take on `device`.
pub fn memory_needed(device: &Device, model: &Model, precision: Precision, pass: Pass) -> Bytes {
    let real = match precision {
        Precision::F32 => size_of::<f32>(),
        Precision::F64 => size_of::<f64>(),
    };
    let [nx, ny, nz] = model.nodes;
    let padded = nz.next_multiple_of(tiling::PACK_BYTES / real);
    let (fields, row) = match (device, pass) {
        (Device::Cpu, _) => (2, nz),
        (Device::Gpu(_), Pass::Single) => (2, padded),
        (Device::Gpu(_), Pass::Fused) => (4, padded),
    };
    Bytes(real as f64 * (fields * nx * ny * row + model.steps * (model.receiver_taps().count() + 1)) as f64)
}
