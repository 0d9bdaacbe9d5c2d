//! How far an approximate result may lie from the GPU's: the manual's bound on its error, plus our own last place.

use std::f64::consts::PI;

use warpcheck_alu::format_of;
use warpcheck_conformance::forms::Form;
use warpcheck_conformance::operands::Sample;
use warpcheck_numeric::Format;

pub fn allow(form: &Form, sample: &Sample, ours: u64, gpu: u64) -> bool {
    let ty = form.semantics.inputs[0];
    let format = format_of(ty).unwrap();
    (0..ty.bits()).step_by(format.bits() as usize).all(|shift| {
        let element = |bits: u64| bits >> shift & (format.sign() | format.nan());
        let [source, our_value, gpu_value] = [sample[0], ours, gpu].map(|bits| format.to_f64(element(bits)));
        let (relative, absolute) = bound(&form.opcode, format, source);
        let last_place = format.to_f64(1).max(gpu_value.abs() * 0.5f64.powi(format.fraction_bits() as i32));
        let is_near = (our_value - gpu_value).abs() <= relative * gpu_value.abs() + absolute + last_place;
        // Special cases are exact: a zero, an infinity or a NaN going in, or one of the last two coming out.
        element(ours) == element(gpu) || (is_near && source.is_finite() && source != 0.0 && gpu_value.is_finite())
    })
}

/// The relative and the absolute error that the manual allows.
fn bound(opcode: &str, format: Format, source: f64) -> (f64, f64) {
    let relative = |exponent: f64| (exponent.exp2(), 0.0);
    let absolute = |exponent: f64| (0.0, exponent.exp2());
    match (opcode.split('.').next().unwrap(), format) {
        ("rcp" | "rsqrt", Format::F64) if opcode.contains("ftz") => relative(-19.0),
        ("rsqrt", Format::F64) => relative(-52.0),
        ("rcp" | "sqrt", _) => relative(-23.0),
        ("rsqrt", _) => relative(-22.9),
        ("div" | "ex2", Format::F32) => relative(-22.0),
        ("ex2", Format::F16) => relative(-9.9),
        ("ex2", _) => relative(-7.0),
        ("lg2", _) if source > 0.5 && source < 2.0 => absolute(-22.0),
        ("lg2", _) => relative(-22.0),
        ("sin" | "cos", _) if source.abs() <= 2.0 * PI => absolute(-20.5),
        ("sin" | "cos", _) if source.abs() <= 100.0 * PI => absolute(-14.7),
        ("sin" | "cos", _) => absolute(1.0),
        ("tanh", Format::F32) => relative(-11.0),
        ("tanh", Format::F16) => absolute(-10.987),
        ("tanh", _) => absolute(-8.0),
        _ => panic!("{opcode} has no bound"),
    }
}
