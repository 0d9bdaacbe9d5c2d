//! The designs as text, JSON and a plot.

use gpu_common::plot::{self, Chart, Mark};
use gpu_poles::{Cutoff, Formula, Prototype};
use serde_json::{Value, json};

pub fn print(prototype: &Prototype, formula: Formula, cutoff: Option<Cutoff>) {
    let (order, epsilon) = (prototype.spec.order(), prototype.spec.epsilon());
    match formula {
        Formula::Chebyshev => println!("order {order}, epsilon {epsilon:.10}\nzeros: none\npoles:"),
        Formula::Bare => println!("bare pattern of order {order}\nentries:"),
    }
    for [re, im] in &prototype.poles {
        println!("  {re:+.15e} {im:+.15e}j");
    }
    println!("gain: {:.15e}", prototype.gain);
    if let Some(cutoff) = cutoff {
        println!("second-order sections (b0 b1 b2 a0 a1 a2):");
        for section in cutoff.sections(prototype) {
            println!("  {}", section.map(|coefficient| format!("{coefficient:+.16e}")).join(" "));
        }
    }
}

pub fn json(prototypes: &[Prototype], cutoff: Option<Cutoff>) -> Value {
    let describe = |prototype: &Prototype| {
        let mut design = json!({"poles": prototype.poles, "gain": prototype.gain});
        if let Some(cutoff) = cutoff {
            design["sos"] = json!(cutoff.sections(prototype));
        }
        if prototypes.len() > 1 {
            design["order"] = json!(prototype.spec.order());
            design["epsilon"] = json!(prototype.spec.epsilon());
        }
        design
    };
    match prototypes {
        [only] => describe(only),
        _ => json!({"designs": prototypes.iter().map(describe).collect::<Value>()}),
    }
}

/// `table` holds `[frequency, dB, phase]` for each prototype in turn.
pub fn plot(prototypes: &[Prototype], table: &[[f64; 3]], cutoff: Option<Cutoff>) -> String {
    let curve = |title, y_label, column: usize, floor| Chart {
        title,
        x_label: if cutoff.is_some() { "frequency, in the sample rate's unit" } else { "frequency, rad/s" },
        y_label,
        mark: Mark::Line,
        floor,
        series: table
            .chunks(table.len() / prototypes.len())
            .map(|rows| rows.iter().map(|row| [row[0], row[column]]).collect())
            .collect(),
    };
    let poles = Chart {
        title: "Poles of the analog prototype",
        x_label: "real part",
        y_label: "imaginary part",
        mark: Mark::Cross,
        floor: f64::NEG_INFINITY,
        series: prototypes.iter().map(|prototype| prototype.poles.clone()).collect(),
    };
    plot::render(&[poles, curve("Level", "dB", 1, -80.0), curve("Phase", "radians", 2, f64::NEG_INFINITY)])
}
