//! The command line.

mod split;

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum, ValueHint};
use warpcheck_report::{Settings, Skip};

/// Runs a CUDA program on the CPU and says, at the guilty line, why its result is wrong.
#[derive(Parser)]
#[command(name = "warpcheck", version, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check source files, or a program that is already built
    #[command(
        override_usage = "warpcheck run [OPTIONS] FILE.cu... [-- ARGS]\n       warpcheck run [OPTIONS] PROGRAM [ARGS]",
        after_help = "Other options (-D, -I, -O, -G, -std=, -l, -L, -rdc=true, ...) go to the compiler.\n\n\
            Exit status: 1 if an error was found, 125 if the program could not be checked, else the program's own."
    )]
    Run(Box<RunArgs>),
    /// Compile as nvcc does, into programs that check themselves: make NVCC='warpcheck nvcc'
    #[command(disable_help_flag = true)]
    Nvcc {
        #[command(flatten)]
        toolkit: ToolkitArgs,
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Configure a CMake project so that its programs and tests check themselves
    #[command(disable_help_flag = true)]
    Cmake {
        #[command(flatten)]
        toolkit: ToolkitArgs,
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
}

#[derive(Args, Default)]
pub struct RunArgs {
    /// Source files, or one program
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub inputs: Vec<PathBuf>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    pub arguments: Vec<OsString>,
    #[arg(long = "compiler-flag", hide = true)]
    pub compiler_flags: Vec<String>,
    #[command(flatten, next_help_heading = "Checking")]
    pub check: CheckArgs,
    #[command(flatten, next_help_heading = "Reporting")]
    pub report: ReportArgs,
    #[command(flatten, next_help_heading = "Toolkit")]
    pub toolkit: ToolkitArgs,
}

#[derive(Args, Default)]
pub struct CheckArgs {
    /// Leave checks out
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    pub skip: Vec<Check>,
    /// Check only the kernels whose name this finds; the others just run
    #[arg(long, value_name = "REGEX", value_parser = parse_regex)]
    pub kernel: Option<String>,
    /// Check only these launches, counting from 1; either end may be left open
    #[arg(long, value_name = "FIRST..LAST", value_parser = parse_launches)]
    pub launches: Option<RangeInclusive<u64>>,
    /// Worker threads [default: every core]
    #[arg(long, value_name = "N", value_parser = parse_threads)]
    pub threads: Option<usize>,
    /// Pick the order of blocks and warps; with --threads 1 a run repeats exactly
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Run under this many consecutive seeds and merge the findings
    #[arg(long, value_name = "N")]
    pub runs: Option<NonZeroU64>,
    /// Stop a run after this long and show where its threads are
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Check {
    Memory,
    Uninitialized,
    Races,
    Host,
    All,
}

#[derive(Args, Default)]
pub struct ReportArgs {
    /// Write the findings as SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Print at most this many findings; 0 prints all [default: 100]
    #[arg(long, value_name = "N")]
    pub print_limit: Option<usize>,
}

#[derive(Args, Default)]
pub struct ToolkitArgs {
    /// The CUDA 13 compiler [default: CUDACXX, then PATH, then a download]
    #[arg(long, value_name = "PATH", env = "WARPCHECK_NVCC")]
    pub nvcc: Option<PathBuf>,
    /// Never download a toolkit
    #[arg(long, env = "WARPCHECK_OFFLINE", value_parser = clap::builder::FalseyValueParser::new())]
    pub offline: bool,
}

pub fn parse(mut words: Vec<OsString>) -> anyhow::Result<Command> {
    if words.get(1).is_some_and(|word| word == "run") {
        let mut cli = Cli::command();
        cli.build();
        let run = cli.find_subcommand("run").expect("run is a subcommand");
        let rest = words.split_off(2);
        words.extend(split::separate(rest, run)?);
    }
    Ok(Cli::try_parse_from(words)?.command)
}

impl CheckArgs {
    pub fn skips(&self, check: Check) -> bool {
        self.skip.contains(&check) || self.skip.contains(&Check::All)
    }

    pub fn settings(&self, seed: u64) -> Settings {
        let skip = Skip {
            memory: self.skips(Check::Memory),
            uninitialized: self.skips(Check::Uninitialized),
            races: self.skips(Check::Races),
            host: self.skips(Check::Host),
        };
        Settings { skip, threads: self.threads, seed, kernel: self.kernel.clone(), launches: self.launches.clone() }
    }
}

fn parse_regex(text: &str) -> Result<String, regex_lite::Error> {
    regex_lite::Regex::new(text).map(|_| text.to_owned())
}

fn parse_threads(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().map(NonZeroUsize::get).filter(|&count| count <= 4096).ok_or("expected a number from 1 to 4096")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("expected a positive number of seconds")
}

fn parse_launches(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    match (bound(first, 1), bound(last, u64::MAX)) {
        (Some(first @ 1..), Some(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a range such as 3..5, 3.. or ..5, counting from 1"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(line: &str) -> RunArgs {
        match parse(format!("warpcheck run {line}").split(' ').map(OsString::from).collect()) {
            Ok(Command::Run(args)) => *args,
            _ => panic!("{line} was refused"),
        }
    }

    #[test]
    fn compiler_flags_may_stand_anywhere_among_sources() {
        let args = run("-I inc a.cu --seed 3 -std=c++20 b.cpp -Xcompiler --seed -lm -- -n x.cu");
        assert_eq!(args.inputs, ["a.cu", "b.cpp"].map(PathBuf::from));
        assert_eq!(args.compiler_flags, ["-I", "inc", "-std=c++20", "-Xcompiler", "--seed", "-lm"]);
        assert_eq!(args.arguments, ["-n", "x.cu"]);
        assert_eq!(args.check.seed, 3);
    }

    #[test]
    fn what_follows_a_program_is_its_own() {
        for line in ["--threads=2 python s.py --seed 4", "--threads 2 python -- s.py --seed 4"] {
            let args = run(line);
            assert_eq!(args.inputs, [PathBuf::from("python")]);
            assert_eq!(args.arguments, ["s.py", "--seed", "4"]);
            assert_eq!((args.check.threads, args.check.seed), (Some(2), 0));
        }
    }

    #[test]
    fn launches_count_from_one() {
        let parsed = ["2..4", "3", "..5", "7..", "0..2", "4..2", "a"].map(|text| parse_launches(text).ok());
        assert_eq!(parsed, [Some(2..=4), Some(3..=3), Some(1..=5), Some(7..=u64::MAX), None, None, None]);
    }
}
