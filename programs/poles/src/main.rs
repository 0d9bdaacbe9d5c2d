mod report;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use gpu_common::cli::{self, Common};
use gpu_common::memory::{self, Bytes};
use gpu_common::npy::{self, Dtype};
use gpu_common::{Device, Error, Precision, Result, output, require};
use gpu_poles::{Cutoff, Formula, Prototype, Spec, design, respond};

/// Designs Chebyshev type I low-pass filters. Lists of orders and ripples give every combination.
#[derive(clap::Parser)]
#[command(version, allow_negative_numbers = true)]
struct Args {
    /// The order, or a list such as 2,4,8..12
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_orders, default_value = "5")]
    order: Vec<RangeInclusive<u32>>,
    /// The ripple in the pass band, in dB, or a list
    #[arg(long, value_name = "R", value_delimiter = ',', default_value = "1")]
    ripple_db: Vec<f64>,
    /// The ripple as sqrt(10^(R/10) - 1), or a list
    #[arg(long, value_delimiter = ',', conflicts_with = "ripple_db")]
    epsilon: Vec<f64>,
    /// Also design the digital filter whose pass band ends here, as second-order sections
    #[arg(long, value_name = "HZ")]
    cutoff: Option<f64>,
    /// With the default, the cutoff is a fraction of the Nyquist frequency, as in SciPy
    #[arg(long, value_name = "HZ", default_value_t = 2.0, requires = "cutoff")]
    sample_rate: f64,
    /// Write [frequency, dB, phase] for each filter and point
    #[arg(long, value_name = "FILE.npy")]
    response: Option<PathBuf>,
    /// How many frequencies, from 0 up to the Nyquist frequency or, with no cutoff, to 3 rad/s
    #[arg(long, default_value_t = 1024)]
    points: usize,
    /// Draw the poles and the response
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// The precision of the poles and the gain
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// Compute a test pattern with fixed axes and whole radians, which is no filter
    #[arg(long, conflicts_with_all = ["ripple_db", "epsilon", "cutoff", "response", "plot"])]
    bare: bool,
    #[command(flatten)]
    common: Common,
}

fn main() -> ExitCode {
    cli::main(|args: Args| {
        let device = args.common.device()?;
        let specs = args.specs()?;
        let cutoff = args.cutoff.map(|frequency| Cutoff::new(frequency, args.sample_rate)).transpose()?;
        require!(args.points > 0, "--points must be at least 1");
        output::require_writable(args.response.iter().chain(&args.plot))?;

        let formula = if args.bare { Formula::Bare } else { Formula::Chebyshev };
        let prototypes = design(&device, &specs, formula, args.precision)?;
        if args.common.check {
            check_designs(&prototypes, &design(&Device::Cpu, &specs, formula, args.precision)?, args.precision)?;
        }
        if args.response.is_some() || args.plot.is_some() {
            write_responses(&args, &device, &prototypes, cutoff)?;
        }
        if args.common.check {
            eprintln!("check passed: the GPU and the CPU agree");
        }
        if args.common.json {
            println!("{}", report::json(&prototypes, cutoff));
        } else {
            prototypes.iter().for_each(|prototype| report::print(prototype, formula, cutoff));
        }
        Ok(())
    })
}

fn parse_orders(text: &str) -> std::result::Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("an order is a whole number from 1, or a rising range such as 2..8".into()),
    }
}

impl Args {
    fn specs(&self) -> Result<Vec<Spec>> {
        let of_order = |order| {
            let in_decibels = self.ripple_db.iter().filter(|_| self.epsilon.is_empty());
            let in_decibels = in_decibels.map(move |&ripple| Spec::with_ripple_db(order, ripple));
            in_decibels.chain(self.epsilon.iter().map(move |&epsilon| Spec::with_epsilon(order, epsilon)))
        };
        self.order.iter().cloned().flatten().flat_map(of_order).collect()
    }
}

fn write_responses(args: &Args, device: &Device, prototypes: &[Prototype], cutoff: Option<Cutoff>) -> Result<()> {
    // The frequencies, the response on one or both devices, and the table.
    memory::require(Bytes(args.points as f64 * (16.0 + 56.0 * prototypes.len() as f64)))?;
    let top = cutoff.map_or(3.0, Cutoff::nyquist);
    let frequencies: Vec<_> = (0..args.points).map(|point| top * point as f64 / args.points as f64).collect();
    let omegas: Vec<_> = frequencies.iter().map(|&at| cutoff.map_or(at, |cutoff| cutoff.prototype_omega(at))).collect();
    let response = respond(device, prototypes, &omegas)?;
    if args.common.check {
        let expected = respond(&Device::Cpu, prototypes, &omegas)?;
        compare("response", response.as_flattened(), expected.as_flattened(), 1e-9, 1.0)?;
    }
    let rows = frequencies.iter().cycle().zip(response).map(|(&frequency, [level, phase])| [frequency, level, phase]);
    let table: Vec<_> = rows.collect();
    if let Some(path) = &args.response {
        npy::write(path, Dtype::F64, &[prototypes.len(), args.points, 3], &table)?;
    }
    args.plot.iter().try_for_each(|path| output::write_text(path, &report::plot(prototypes, &table, cutoff)))
}

fn check_designs(on_gpu: &[Prototype], on_cpu: &[Prototype], precision: Precision) -> Result<()> {
    let tolerance = match precision {
        Precision::F32 => 1e-4,
        Precision::F64 => 1e-12,
    };
    on_gpu.iter().zip(on_cpu).try_for_each(|(found, expected)| {
        let name = |part| format!("{part} of order {}", found.spec.order());
        compare(&name("poles"), found.poles.as_flattened(), expected.poles.as_flattened(), tolerance, 0.0)?;
        compare(&name("gain"), &[found.gain], &[expected.gain], tolerance, 0.0)
    })
}

/// The tolerance is relative to the expected value, or to `least_scale` if that is larger.
fn compare(what: &str, on_gpu: &[f64], on_cpu: &[f64], tolerance: f64, least_scale: f64) -> Result<()> {
    let agree = |gpu: f64, cpu: f64| (gpu - cpu).abs() <= tolerance * cpu.abs().max(least_scale);
    match on_gpu.iter().zip(on_cpu).find(|&(&gpu, &cpu)| !agree(gpu, cpu)) {
        Some((gpu, cpu)) => Err(Error::Mismatch(format!("in the {what}, the GPU has {gpu:e} and the CPU {cpu:e}"))),
        None => Ok(()),
    }
}
