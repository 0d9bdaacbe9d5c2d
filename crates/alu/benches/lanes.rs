//! Prints what a block of 256 lanes costs for each form whose name starts with an argument, as a multiple of `add.u32`.

use std::hint::black_box;
use std::time::Instant;

use warpcheck_alu::{Input, Mask, Row, decode, families};

fn main() {
    let prefixes: Vec<_> = std::env::args().skip(1).collect();
    let unit = (0..50).map(|_| nanoseconds("add.u32")).fold(f64::INFINITY, f64::min);
    println!("add.u32 takes {unit:.1} ns");
    for opcode in families().iter().flat_map(|family| family.opcodes()) {
        if prefixes.iter().any(|prefix| opcode.starts_with(prefix)) {
            println!("{opcode} {:.1}", nanoseconds(&opcode) / unit);
        }
    }
}

fn nanoseconds(opcode: &str) -> f64 {
    const CALLS: u32 = 200;
    let operation = decode(opcode, &[]).expect("listed forms decode").outputs[0];
    // These bits are an ordinary number in every format.
    let sources = [[Row([0x3fc1_3e01; 32]); 16]; 4];
    let (inputs, active) = (sources.each_ref().map(|rows| Input::by_lane(rows)), Mask::first(256));
    let mut output = [Row::default(); 16];
    let time = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| _ = operation.apply(black_box(&mut output), black_box(&inputs), &active));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    (0..9).map(time).fold(f64::INFINITY, f64::min)
}
