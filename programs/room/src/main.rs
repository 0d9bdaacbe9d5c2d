mod args;

use std::process::ExitCode;
use std::time::Instant;

use args::{Args, Metric};
use gpu_common::memory::{self, Bytes};
use gpu_common::npy::{self, Dtype};
use gpu_common::{Device, Error, Result, cli, output};
use gpu_room::audio::{self, SAMPLE_RATE};
use gpu_room::{Model, Pass, decay, memory_needed, simulate};
use serde_json::{Value, json};

fn main() -> ExitCode {
    cli::main(|args: Args| {
        let device = args.common.device()?;
        let (model, metric) = args.model()?;
        output::require_writable([&args.output, &args.plot, &args.raw].into_iter().flatten())?;
        let pass = args.steps_per_pass.unwrap_or_else(|| Pass::suiting(&device, &model, args.precision));
        let needed = memory_needed(&device, &model, args.precision, pass);
        let mut summary = announce(&args, &device, &model, metric.as_ref(), needed);
        if !args.estimate {
            // The responses and the audio, each with the copies that filtering and plotting make.
            let samples = metric.as_ref().map_or(0, |metric| metric.recording.samples());
            memory::require(Bytes::of::<[f64; 6]>(args.receiver_count() * (model.steps() + samples)))?;
            let responses = run(&args, &device, &model, pass)?;
            if args.common.check {
                compare(&responses, &run(&args, &Device::Cpu, &model, pass)?)?;
            }
            deliver(&args, metric.as_ref(), &responses, &mut summary)?;
        }
        if args.common.json {
            println!("{summary}");
        }
        Ok(())
    })
}

fn announce(args: &Args, device: &Device, model: &Model, metric: Option<&Metric>, needed: Bytes) -> Value {
    let ([nx, ny, nz], steps) = (model.nodes(), model.steps());
    let mut summary = json!({"nodes": model.nodes(), "steps": steps, "memory_bytes": needed.0 as u64});
    eprintln!("grid: {nx} x {ny} x {nz} nodes in {}, {steps} steps", args.precision);
    if let Some(Metric { layout, .. }) = metric {
        let [x, y, z] = layout.grid_size();
        eprintln!("room: {x:.3} x {y:.3} x {z:.3} m at a spacing of {:.2} mm", layout.spacing() * 1e3);
        summary["size"] = json!(layout.grid_size());
        summary["spacing"] = json!(layout.spacing());
        summary["step_rate"] = json!(layout.rate());
    }
    eprintln!("memory: {needed} on the {device}");
    summary
}

fn run(args: &Args, device: &Device, model: &Model, pass: Pass) -> Result<Vec<Vec<f64>>> {
    let (bar, start) = (cli::progress("simulating", model.steps() as u64), Instant::now());
    let responses = simulate(device, model, args.precision, pass, |done| bar.set_position(done as u64))?;
    drop(bar);
    eprintln!("{} steps took {:.2} s on the {device}", model.steps(), start.elapsed().as_secs_f64());
    Ok(responses)
}

/// Both devices do the same operations in the same order, so any difference is a fault.
fn compare(on_gpu: &[Vec<f64>], on_cpu: &[Vec<f64>]) -> Result<()> {
    for (receiver, (on_gpu, on_cpu)) in on_gpu.iter().zip(on_cpu).enumerate() {
        if let Some((step, (gpu, cpu))) = on_gpu.iter().zip(on_cpu).enumerate().find(|(_, (gpu, cpu))| gpu != cpu) {
            let place = format!("at step {step}, receiver {}", receiver + 1);
            return Err(Error::Mismatch(format!("{place} hears {gpu:e} on the GPU and {cpu:e} on the CPU")));
        }
    }
    eprintln!("check passed: the GPU and the CPU give the same response");
    Ok(())
}

fn deliver(args: &Args, metric: Option<&Metric>, responses: &[Vec<f64>], summary: &mut Value) -> Result<()> {
    if let Some(path) = &args.raw {
        npy::write(path, Dtype::F64, &[responses.len(), responses[0].len()], &responses.concat())?;
    }
    let Some(Metric { recording, .. }) = metric else {
        if args.common.json {
            summary["responses"] = json!(responses);
        } else if args.raw.is_none() {
            for step in 0..responses[0].len() {
                println!("{step}{}", responses.iter().map(|at| format!(" {:e}", at[step])).collect::<String>());
            }
        }
        return Ok(());
    };

    let channels = recording.channels(responses);
    if let Some(path) = &args.output {
        audio::write_wav(path, &channels)?;
    }
    if let Some(path) = &args.plot {
        output::write_text(path, &decay::plot(&channels, SAMPLE_RATE.into()))?;
    }
    let times: Vec<_> = channels.iter().map(|channel| decay::reverberation_time(channel, SAMPLE_RATE.into())).collect();
    summary["reverberation_time"] = json!(times);
    if !args.common.json {
        for (receiver, time) in (1..).zip(times) {
            match time {
                Some(time) => println!("receiver {receiver}: reverberation time {time:.3} s"),
                None => println!("receiver {receiver}: too little decay within the duration for a reverberation time"),
            }
        }
    }
    Ok(())
}
