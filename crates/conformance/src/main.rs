//! Prints a GPU's answers to every form. `--all` keeps every answer in full, and `--ptx` only prints the kernels.

mod gpu;

use std::error::Error;
use std::io::{BufWriter, Write};

use warpcheck_conformance::answers::{Answers, digest};
use warpcheck_conformance::forms::{self, Form, register_bits};
use warpcheck_conformance::{SAMPLES, kernel, operands};

/// How many answers are kept in full where the digest checks the rest.
const KEPT: usize = 12;

fn main() -> Result<(), Box<dyn Error>> {
    let forms = forms::all();
    let mut out = BufWriter::new(std::io::stdout().lock());
    let kept = match std::env::args().nth(1).as_deref() {
        None => KEPT,
        Some("--all") => SAMPLES,
        Some("--ptx") => return Ok(out.write_all(module(&forms).as_bytes())?),
        Some(other) => return Err(format!("unknown option {other}; there are --all and --ptx").into()),
    };
    let gpu = gpu::Gpu::open(SAMPLES)?;
    // The compiler's time grows faster than the size of a module.
    for forms in forms.chunks(64) {
        let module = gpu.load(&module(forms))?;
        for (index, form) in forms.iter().enumerate() {
            let mut samples = operands::samples(form);
            gpu.run(&module, &format!("form{index}"), &mut samples)?;
            for (output, operation) in form.outputs().iter().enumerate() {
                let mask = u64::MAX >> (64 - register_bits(operation.output));
                let all = samples.iter().map(|sample| sample[output] & mask);
                let first = all.clone().take(if form.is_approximate() { SAMPLES } else { kept }).collect();
                writeln!(out, "{}", Answers { name: Answers::name(form, output), digest: digest(all), first })?;
            }
        }
    }
    Ok(out.flush()?)
}

fn module(forms: &[Form]) -> String {
    let kernels = forms.iter().enumerate().map(|(index, form)| kernel::kernel(&format!("form{index}"), form));
    std::iter::once(kernel::MODULE_HEAD.to_owned()).chain(kernels).collect()
}
