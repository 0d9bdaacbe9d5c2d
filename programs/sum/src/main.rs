use std::path::PathBuf;
use std::process::ExitCode;

use gpu_common::cli::{self, Common};
use gpu_common::npy::{Array, Dtype};
use gpu_common::{Device, Error, Result, require};
use gpu_sum::{Reference, Shape, Summand, Sums, sum_in_shape};

/// Adds up an array: integers exactly, floats with the same bits on every run and device.
#[derive(clap::Parser)]
#[command(version)]
struct Args {
    /// The array; without one, the values are 0, 1, 2, … and the report is verbose
    #[arg(value_name = "VALUES.npy")]
    values: Option<PathBuf>,
    /// How many values to make when there is no file
    #[arg(short = 'n', long, default_value_t = 256, conflicts_with = "values")]
    count: usize,
    /// The type of those values
    #[arg(long, value_enum, default_value_t = Type::Int, conflicts_with = "values")]
    r#type: Type,
    /// The most threads in a block [default: 1024 for a file, else 128]
    #[arg(long)]
    threads: Option<usize>,
    /// The most blocks [default: 2112 for a file, else 64]
    #[arg(long)]
    blocks: Option<usize>,
    /// Also print the launch shape and each block's subtotal, and check against a serial Kahan sum
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Type {
    Int,
    Float,
    Double,
}

fn main() -> ExitCode {
    cli::main(|args: Args| {
        let device = args.common.device()?;
        let array = match &args.values {
            Some(path) => Array::read(path)?.widened()?,
            None => ramp(args.r#type, args.count)?,
        };
        match array.dtype() {
            Dtype::I32 => run::<i32>(&args, &device, array.values()),
            Dtype::U32 => run::<u32>(&args, &device, array.values()),
            Dtype::I64 => run::<i64>(&args, &device, array.values()),
            Dtype::U64 => run::<u64>(&args, &device, array.values()),
            Dtype::F32 => run::<f32>(&args, &device, array.values()),
            Dtype::F64 => run::<f64>(&args, &device, array.values()),
            other => Err(Error::Input(format!("{other} is not supported: save integers, float32 or float64"))),
        }
    })
}

fn ramp(r#type: Type, count: usize) -> Result<Array> {
    match r#type {
        Type::Int => {
            require!(count <= 1 << 31, "the values 0 to {} do not fit an int: use --type double", count - 1);
            Array::from_fn(Dtype::I32, count, |at| at as i32)
        }
        Type::Float => Array::from_fn(Dtype::F32, count, |at| at as f32),
        Type::Double => Array::from_fn(Dtype::F64, count, |at| at as f64),
    }
}

fn run<T: Summand>(args: &Args, device: &Device, values: &[T]) -> Result<()> {
    let usual = if args.values.is_some() { Shape::TUNED } else { Shape::BASELINE };
    let most = Shape::new(args.blocks.unwrap_or(usual.blocks()), args.threads.unwrap_or(usual.threads()))?;
    let shape = Shape::fitting::<T>(values.len(), most);
    let Sums { of_block, total } = sum_in_shape(device, values, shape)?;

    let verbose = args.verbose || args.values.is_none();
    let serial = (verbose || args.common.check).then(|| check_serially(values, shape, total)).transpose()?;
    if args.common.check {
        let on_cpu = sum_in_shape(&Device::Cpu, values, shape)?.total;
        if !total.is_same(on_cpu) {
            return Err(Error::Mismatch(format!("the GPU's sum is {total:?} and the CPU's is {on_cpu:?}")));
        }
        eprintln!("check passed: the GPU and the CPU give the same bits");
    }
    match serial {
        _ if args.common.json => println!("{{\"sum\": {}}}", total.to_json()),
        Some(serial) if verbose => {
            println!("type: {}\ndevice: {device}\ncount: {}", T::DTYPE, values.len());
            println!("launch: {} blocks of {} threads", shape.blocks(), shape.threads());
            println!("block subtotals: {of_block:?}\nsum: {total:?}\nserial sum on the CPU: {serial:?}");
        }
        _ => println!("{total:?}"),
    }
    Ok(())
}

fn check_serially<T: Summand>(values: &[T], shape: Shape, total: T::Total) -> Result<T::Total> {
    const TWO_TREES_AND_LEFTOVERS: usize = 26;
    let widened = || values.iter().map(|&value| value.into());
    let serial = T::Total::serial_sum(widened());
    let in_threads = values.len().div_ceil(shape.blocks() * shape.threads()) + shape.blocks().div_ceil(shape.threads());
    if total.is_near(serial, widened(), in_threads + TWO_TREES_AND_LEFTOVERS) {
        Ok(serial)
    } else {
        Err(Error::Mismatch(format!("the sum is {total:?} and a serial sum gives {serial:?}")))
    }
}
