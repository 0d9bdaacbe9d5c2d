//! Draws a finding's pictures as inline SVG.

use std::collections::BTreeSet;
use std::fmt::{self, Formatter};
use std::ops::Range;

use warpcheck_report::Picture;

use super::Prose;

const WIDTH: f64 = 720.0;
/// Room for the labels to the left of a row.
const MARGIN: f64 = 80.0;
const CELL: u32 = 20;
const WARP: u32 = 32;
const LARGEST_BLOCK: u32 = 1024;

pub fn draw(out: &mut Formatter<'_>, picture: &Picture) -> fmt::Result {
    let (Picture::Threads { caption, .. } | Picture::Buffer { caption, .. }) = picture;
    write!(out, r#"<figure class="picture"><figcaption>{}</figcaption>"#, Prose(caption))?;
    match picture {
        Picture::Threads { grid, block, block_index, threads, .. } => {
            place_in_grid(out, *grid, *block_index)?;
            threads_of_block(out, *block, threads)?;
        }
        Picture::Buffer { elements, marked, .. } => strip(out, "elements", *elements, marked)?,
    }
    writeln!(out, "</figure>")
}

fn place_in_grid(out: &mut Formatter<'_>, grid: [u32; 3], block_index: [u32; 3]) -> fmt::Result {
    let ([width, height, depth], [x, y, z]) = (grid.map(i64::from), block_index.map(i64::from));
    let linear = z.saturating_mul(height).saturating_add(y).saturating_mul(width).saturating_add(x);
    match width.saturating_mul(height).saturating_mul(depth) {
        ..=1 => Ok(()),
        blocks => {
            strip(out, "blocks", blocks.unsigned_abs(), &[Range { start: linear, end: linear.saturating_add(1) }])
        }
    }
}

/// A row for each warp, or for each `threadIdx.y` of a block with two dimensions.
fn threads_of_block(out: &mut Formatter<'_>, block: [u32; 3], guilty: &[u32]) -> fmt::Result {
    let [width, height, depth] = block.map(|extent| extent.clamp(1, LARGEST_BLOCK));
    let threads = (width * height * depth).min(LARGEST_BLOCK);
    let is_plane = depth == 1 && (2..=WARP).contains(&height) && width <= WARP;
    let (row_length, row_name) = if is_plane { (width, "y =") } else { (WARP, "warp") };
    let guilty: BTreeSet<u32> = guilty.iter().copied().collect();
    open(out, threads.div_ceil(row_length) * CELL, &format!("{} of {threads} threads", guilty.len()))?;
    for thread in 0..threads {
        let (row, column) = (thread / row_length, thread % row_length);
        let (left, top) = (MARGIN + f64::from(column * CELL), row * CELL);
        if column == 0 {
            write!(out, r#"<text x="0" y="{}">{row_name} {row}</text>"#, top + 14)?;
        }
        let class = if guilty.contains(&thread) { "marked" } else { "plain" };
        let (x, y, z) = (thread % width, thread / width % height, thread / width / height);
        write!(out, r#"<rect class="{class}" x="{left}" y="{top}" width="18" height="18" rx="2">"#)?;
        write!(out, "<title>thread ({x},{y},{z})</title></rect>")?;
    }
    write!(out, "</svg>")
}

/// `0..length` as a bar, with the marks on it or beside it. A mark that is far outside is drawn near, with its number.
fn strip(out: &mut Formatter<'_>, unit: &str, length: u64, marked: &[Range<i64>]) -> fmt::Result {
    let size = length.max(1) as f64;
    let near = |index: i64| (index as f64).clamp(-size, 2.0 * size);
    let low = marked.iter().map(|range| near(range.start)).fold(0.0, f64::min);
    let high = marked.iter().map(|range| near(range.end)).fold(size, f64::max);
    let x = |index: f64| MARGIN + (index - low) / (high - low) * (WIDTH - MARGIN - 4.0);
    open(out, 58, &format!("marked {unit} among {length}"))?;
    write!(out, r#"<text x="0" y="33">{unit}</text>"#)?;
    let (start, end) = (x(0.0), x(size));
    write!(out, r#"<rect class="plain" x="{start:.1}" y="20" width="{:.1}" height="18"/>"#, end - start)?;
    write!(out, r#"<text x="{start:.1}" y="53">0</text>"#)?;
    write!(out, r#"<text x="{end:.1}" y="53" text-anchor="end">{}</text>"#, length.saturating_sub(1))?;
    for range in marked {
        let left = x(near(range.start));
        let width = (x(near(range.end)) - left).max(3.0);
        write!(out, r#"<rect class="marked" x="{left:.1}" y="17" width="{width:.1}" height="24">"#)?;
        write!(out, "<title>{}</title></rect>", words(range))?;
    }
    if let Some(first) = marked.first() {
        let left = x(near(first.start));
        let anchor = if left > WIDTH / 2.0 { "end" } else { "start" };
        let more = if marked.len() > 1 { ", and more" } else { "" };
        let at = if anchor == "end" { x(near(first.end)) } else { left };
        write!(out, r#"<text class="marked" x="{at:.1}" y="12" text-anchor="{anchor}">{}{more}</text>"#, words(first))?;
    }
    write!(out, "</svg>")
}

fn words(range: &Range<i64>) -> String {
    match range.end.saturating_sub(1) {
        last if last > range.start => format!("{} to {last}", range.start),
        _ => range.start.to_string(),
    }
}

fn open(out: &mut Formatter<'_>, height: u32, description: &str) -> fmt::Result {
    write!(out, r#"<svg viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img" aria-label="{description}">"#)
}
