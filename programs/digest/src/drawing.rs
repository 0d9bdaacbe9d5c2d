//! Maps as SVG: a bar for each enzyme, and one for both together.

use gpu_common::plot::{document, text};

use crate::Map;
use crate::puzzle::ends;

const LEFT: f64 = 52.0;
const BAR_WIDTH: f64 = 920.0;
const BAR_HEIGHT: f64 = 24.0;
const MAP_HEIGHT: f64 = 124.0;
const DIGIT_WIDTH: f64 = 7.5;

/// Each map under its caption, which must hold no markup.
pub fn draw(maps: &[(String, Map)]) -> String {
    let mut svg = String::new();
    for (index, (caption, map)) in maps.iter().enumerate() {
        let top = index as f64 * MAP_HEIGHT + 32.0;
        svg += &text(LEFT, top - 8.0, "start", caption);
        let bars = [("A", "#a6cee3", &map.a), ("A+B", "#e5e5e5", &map.gaps()), ("B", "#fdbf6f", &map.b)];
        for (row, (name, colour, lengths)) in bars.into_iter().enumerate() {
            svg += &bar(top + row as f64 * (BAR_HEIGHT + 3.0), name, colour, lengths);
        }
    }
    document(LEFT + BAR_WIDTH + 20.0, maps.len() as f64 * MAP_HEIGHT + 12.0, &svg)
}

/// A fragment too narrow for its label shows its length on hovering.
fn bar(top: f64, name: &str, colour: &str, lengths: &[u32]) -> String {
    let (scale, baseline) = (BAR_WIDTH / f64::from(lengths.iter().sum::<u32>()), top + 16.0);
    let mut svg = text(LEFT - 8.0, baseline, "end", name);
    for (end, &length) in ends(lengths).zip(lengths).filter(|&(_, &length)| length > 0) {
        let (start, label) = (end - length, length.to_string());
        let (x, width) = (LEFT + f64::from(start) * scale, f64::from(length) * scale);
        svg += &format!(
            "<rect x=\"{x:.2}\" y=\"{top}\" width=\"{width:.2}\" height=\"{BAR_HEIGHT}\" fill=\"{colour}\" \
             stroke=\"black\"><title>{length}, from {start} to {end}</title></rect>\n"
        );
        if width > DIGIT_WIDTH * label.len() as f64 {
            svg += &text(x + width / 2.0, baseline, "middle", &label);
        }
    }
    svg
}
