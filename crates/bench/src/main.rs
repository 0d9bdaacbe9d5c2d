//! Prints the tables of docs/performance.md. It needs only a `warpcheck` binary and the folder of programs, so it can
//! be carried to a machine without Rust.

mod measure;
mod table;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;

use crate::measure::{Bench, Sample};
use crate::table::{Cell, Table};

const MEGABYTE: f64 = 1e6;
const TOOLS: [&str; 4] = ["memcheck", "racecheck", "initcheck", "synccheck"];

/// Times the programs in bench/ under warpcheck, against their serial loops.
#[derive(Parser)]
#[command(name = "cargo xtask bench", args_override_self = true)]
struct Args {
    /// Only the programs whose path holds one of these
    names: Vec<String>,
    /// Worker threads; the first count is the base of the speed-ups
    #[arg(long, value_delimiter = ',', default_value = "1")]
    threads: Vec<u32>,
    /// Multiples of the work, a table for each
    #[arg(long, value_delimiter = ',', default_value = "1")]
    scale: Vec<u32>,
    /// Add a column for a narrower instruction set
    #[arg(long, value_delimiter = ',', value_parser = ["avx2", "portable"])]
    simd: Vec<String>,
    /// Add the peak memory that the checks take
    #[arg(long)]
    memory: bool,
    /// Add a table of start-up and launch times
    #[arg(long)]
    startup: bool,
    /// Add compute-sanitizer's four tools in turn; needs a GPU, with nvcc and compute-sanitizer on the PATH
    #[arg(long)]
    sanitizer: bool,
    /// Take the best of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// The binary to measure
    #[arg(long, default_value = "warpcheck")]
    warpcheck: PathBuf,
    /// The folder of programs
    #[arg(long, default_value = "bench")]
    programs: PathBuf,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let bench = Bench { warpcheck: args.warpcheck.clone(), repeats: args.repeats };
    println!("{}\n", processor());
    for (title, folder) in
        [("Dense kernels", args.programs.clone()), ("Irregular kernels", args.programs.join("irregular"))]
    {
        let programs = programs_in(&folder, &args.names)?;
        for &scale in args.scale.iter().filter(|_| !programs.is_empty()) {
            let mut table = Table::new(format!("{title} at {scale} times the work, every check on"));
            for program in &programs {
                table.add(program, kernel_row(&bench, program, scale, &args)?);
            }
            println!("{table}");
        }
    }
    if args.startup {
        let mut table = Table::new("Whole runs of programs that are compiled already".to_owned());
        for program in programs_in(&args.programs.join("startup"), &args.names)? {
            table.add(&program, startup_row(&bench, &program)?);
        }
        println!("{table}");
    }
    Ok(())
}

fn kernel_row(bench: &Bench, program: &Path, scale: u32, args: &Args) -> Result<Vec<Cell>> {
    let run = |options: &[String], simd| bench.best(program, scale, options, simd);
    let threads = |count: u32| format!("--threads={count}");
    let base = args.threads[0];
    let unchecked = run(&[threads(base), "--skip=all".to_owned()], None)?;
    let checked = run(&[threads(base)], None)?;
    let serial = unchecked.value("serial_s")?;
    let kernel = |sample: &Sample| sample.value("kernel_s");

    let mut row = vec![
        Cell::amount("serial loop, ms", serial * 1e3),
        Cell::amount(format!("{base} thread(s), ms"), kernel(&checked)? * 1e3),
        Cell::ratio("over serial", kernel(&checked)? / serial),
        Cell::ratio("without checks", kernel(&unchecked)? / serial),
    ];
    for level in &args.simd {
        row.push(Cell::ratio(format!("with {level}"), kernel(&run(&[threads(base)], Some(level))?)? / serial));
    }
    let mut widest = kernel(&checked)?;
    for &count in &args.threads[1..] {
        widest = kernel(&run(&[threads(count)], None)?)?;
        row.push(Cell::amount(format!("{count} threads, ms"), widest * 1e3));
        row.push(Cell::ratio(format!("speed-up on {count}"), kernel(&checked)? / widest));
    }
    if args.sanitizer {
        let seconds = bench.on_gpu(program, scale, &TOOLS)?.iter().map(kernel).sum::<Result<f64>>()?;
        row.push(Cell::amount("compute-sanitizer, ms", seconds * 1e3));
        row.push(Cell::ratio("over warpcheck", seconds / widest));
    }
    if args.memory {
        // Both runs leave AddressSanitizer out, so that its memory is not counted as the checks'.
        let peak = run(&[threads(base), "--skip=host".to_owned()], None)?.peak_bytes;
        let (shadow, device) = ((peak - unchecked.peak_bytes).max(0.0), checked.value("device_bytes")?);
        row.push(Cell::amount("device, MB", device / MEGABYTE));
        row.push(Cell::amount("peak, MB", peak / MEGABYTE));
        row.push(Cell::amount("checks' part, MB", shadow / MEGABYTE));
        row.push(Cell::amount("per device byte", shadow / device));
    }
    Ok(row)
}

fn startup_row(bench: &Bench, program: &Path) -> Result<Vec<Cell>> {
    let sample = bench.best(program, 1, &[], None)?;
    let launches = sample.value("launches")?;
    Ok(vec![
        Cell::amount("whole run, ms", sample.seconds * 1e3),
        Cell::amount("launches", launches),
        Cell::amount("each launch, µs", sample.value("kernel_s")? / launches * 1e6),
    ])
}

fn programs_in(folder: &Path, names: &[String]) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut programs: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    programs.retain(|path| path.extension().is_some_and(|extension| extension == "cu"));
    programs.retain(|path| names.is_empty() || names.iter().any(|name| path.to_string_lossy().contains(name)));
    programs.sort();
    Ok(programs)
}

fn processor() -> String {
    let about = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = about.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": ")).map(|(_, name)| name);
    let widest = ["avx512f", "avx2"].into_iter().find(|flag| about.contains(flag)).unwrap_or("no AVX2");
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("{}, {cores} cores, {widest}", model.unwrap_or("unknown processor"))
}
