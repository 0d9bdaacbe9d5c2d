use std::path::PathBuf;
use std::str::FromStr;

use gpu_common::cli::Common;
use gpu_common::{Precision, Result};
use gpu_room::audio::Recording;
use gpu_room::{Layout, Model, Pass, Point, Rule, Walls, baseline_pulse, differenced};

/// Computes the impulse response of a box-shaped room.
#[derive(clap::Parser)]
#[command(version)]
pub struct Args {
    /// The room's sides, in metres
    #[arg(long, value_name = "X,Y,Z", value_parser = triple::<f64>, allow_hyphen_values = true)]
    #[arg(required_unless_present = "nodes")]
    size: Option<[f64; 3]>,
    /// In metres from one corner
    #[arg(long, value_name = "X,Y,Z", value_parser = triple::<f64>, allow_hyphen_values = true)]
    source: [f64; 3],
    /// In metres from that corner; repeat it for more channels
    #[arg(long, value_name = "X,Y,Z", value_parser = triple::<f64>, allow_hyphen_values = true, required = true)]
    receiver: Vec<[f64; 3]>,
    /// The share of energy that a wall takes from a wave that meets it head on: 0 is rigid
    #[arg(long, value_name = "A", allow_negative_numbers = true, required_unless_present = "nodes")]
    absorption: Option<f64>,
    /// The top of the band to simulate; time grows with its fourth power
    #[arg(long, value_name = "HZ", allow_negative_numbers = true, required_unless_present = "nodes")]
    max_frequency: Option<f64>,
    /// The length of the response, in seconds
    #[arg(long, value_name = "S", allow_negative_numbers = true, required_unless_present = "nodes")]
    duration: Option<f64>,
    /// Write the filtered response at 48 kHz
    #[arg(short, long, value_name = "FILE.wav")]
    pub output: Option<PathBuf>,
    /// Draw the response and its decay
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Write the unfiltered pressure, a row for each receiver and a column for each step
    #[arg(long, value_name = "FILE.npy")]
    pub raw: Option<PathBuf>,
    /// How the walls meet the grid
    #[arg(long, value_enum, default_value_t = Rule::Cell)]
    walls: Rule,
    /// f32 takes half the memory and half the time
    #[arg(long, value_enum, default_value_t)]
    pub precision: Precision,
    /// Steps in each pass over the GPU's memory [default: 3, unless the room is small or memory is short]
    #[arg(long, value_enum)]
    pub steps_per_pass: Option<Pass>,
    /// Print the grid and the memory it needs, and stop
    #[arg(long)]
    pub estimate: bool,
    #[command(flatten)]
    pub common: Common,

    /// Give the grid itself: positions are then in nodes, the source is a sin² pulse, and the result is unfiltered
    #[arg(long, value_name = "NX,NY,NZ", value_parser = triple::<usize>, help_heading = "Bare grid")]
    #[arg(conflicts_with_all = ["size", "max_frequency", "duration", "output", "plot"])]
    nodes: Option<[usize; 3]>,
    /// How many steps, the two silent ones included
    #[arg(long, default_value_t = 8000, conflicts_with = "size", help_heading = "Bare grid")]
    steps: usize,
    /// The face rule's coefficient, in place of --absorption: 1 is rigid
    #[arg(long, value_name = "WR", default_value_t = 1.0, conflicts_with = "absorption", help_heading = "Bare grid")]
    wall_coefficient: f64,
}

/// What a room in metres has beyond its model.
pub struct Metric {
    pub layout: Layout,
    pub recording: Recording,
}

impl Args {
    pub fn model(&self) -> Result<(Model, Option<Metric>)> {
        let walls = match self.absorption {
            Some(absorption) => Walls::absorbing(self.walls, absorption),
            None => Walls::with_coefficient(self.walls, self.wall_coefficient),
        }?;
        if let Some(nodes) = self.nodes {
            let receivers: Vec<_> = self.receiver.iter().copied().map(Point).collect();
            let drive = differenced(&baseline_pulse());
            return Ok((Model::new(nodes, walls, Point(self.source), &receivers, drive, self.steps)?, None));
        }
        let (Some(size), Some(max_frequency), Some(duration)) = (self.size, self.max_frequency, self.duration) else {
            unreachable!("the parser requires these when there is no --nodes");
        };
        let layout = Layout::new(self.walls, size, max_frequency)?;
        let recording = Recording::new(layout.rate(), max_frequency, duration)?;
        let source = layout.locate("source", self.source)?;
        let receivers = self.receiver.iter().map(|&at| layout.locate("receiver", at)).collect::<Result<Vec<_>>>()?;
        let model = Model::new(layout.nodes(), walls, source, &receivers, Recording::drive(), recording.steps())?;
        Ok((model, Some(Metric { layout, recording })))
    }

    pub fn receiver_count(&self) -> usize {
        self.receiver.len()
    }
}

fn triple<T: FromStr>(text: &str) -> std::result::Result<[T; 3], &'static str> {
    let parts: Option<Vec<T>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    parts.and_then(|parts| parts.try_into().ok()).ok_or("expected three numbers with commas between them")
}
