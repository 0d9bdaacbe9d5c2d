//! Runs the compiler: each source to an object, several at a time, then the link.

use std::collections::BTreeSet;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

use anyhow::{Context, Result, bail};

use super::flags::RED_ZONES;
use super::{Notes, Recipe, has_extension, is_source, subscripts};
use crate::cache::Cache;
use crate::elf::closed_library_in;
use crate::toolkit::{StandIn, Toolkit, has_address_sanitizer};

struct Build<'a> {
    recipe: &'a Recipe<'a>,
    toolkit: &'a Toolkit,
    stand_in: StandIn,
    has_red_zones: bool,
    work: &'a Path,
}

/// What one input adds to the program.
#[derive(Default)]
struct Unit {
    object: PathBuf,
    notes: Notes,
    files_read: Vec<PathBuf>,
}

/// Writes `program`, and returns what the compiler said and the files that it read.
pub(super) fn compile(
    recipe: &Recipe,
    toolkit: &Toolkit,
    cache: &Cache,
    program: &Path,
) -> Result<(Notes, Vec<PathBuf>)> {
    let work = cache.scratch()?;
    let has_red_zones = recipe.has_red_zones && has_address_sanitizer();
    let build = Build { recipe, toolkit, stand_in: StandIn::of(toolkit, cache)?, has_red_zones, work: work.path() };

    let mut notes = Notes::default();
    let mut files = BTreeSet::new();
    let mut link = build.nvcc();
    for unit in build.units()? {
        link.arg(unit.object);
        notes.warnings += &unit.notes.warnings;
        notes.diagnostics.extend(unit.notes.diagnostics);
        files.extend(unit.files_read.into_iter().filter(|file| !file.starts_with(&build.stand_in.root)));
    }
    link.args((!recipe.flags.is_relocatable).then_some("--no-device-link"));
    // Before GCC 14, AddressSanitizer crashes at start-up when a recent kernel places the executable at random.
    link.args(has_red_zones.then_some("-Xcompiler=-no-pie"));
    notes.warnings += &run(link.arg("-o").arg(program), "the program does not link")?;

    for folder in &recipe.flags.library_folders {
        files.extend(recipe.flags.libraries.iter().map(|name| Path::new(folder).join(format!("lib{name}.a"))));
    }
    if recipe.has_red_zones && !has_red_zones {
        notes.remarks.push("the host side of copies was not checked: g++ lacks libasan".to_owned());
    }
    Ok((notes, files.into_iter().collect()))
}

impl Build<'_> {
    fn nvcc(&self) -> Command {
        let mut nvcc = Command::new(self.stand_in.real_nvcc());
        nvcc.args(self.recipe.flags.for_nvcc()).env("TMPDIR", self.work);
        nvcc.args(self.has_red_zones.then(|| format!("-Xcompiler={}", RED_ZONES.join(","))));
        nvcc
    }

    fn units(&self) -> Result<Vec<Unit>> {
        let inputs: Vec<(usize, &PathBuf)> = self.recipe.inputs.iter().enumerate().collect();
        let share = inputs.len().div_ceil(thread::available_parallelism().map_or(1, NonZeroUsize::get));
        thread::scope(|scope| {
            let compile = |inputs: &[(usize, &PathBuf)]| -> Result<Vec<Unit>> {
                inputs.iter().map(|(index, input)| self.unit(input, &self.work.join(index.to_string()))).collect()
            };
            let workers: Vec<_> = inputs.chunks(share).map(|inputs| scope.spawn(move || compile(inputs))).collect();
            let shares = workers.into_iter().map(|worker| worker.join().expect("a compiling thread does not panic"));
            Ok(shares.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        })
    }

    fn unit(&self, input: &Path, folder: &Path) -> Result<Unit> {
        if !is_source(input) {
            return Ok(Unit { object: input.to_owned(), files_read: vec![input.to_owned()], ..Unit::default() });
        }
        fs::create_dir(folder).context("cannot write to the cache")?;
        let (object, dependencies) = (folder.join("unit.o"), folder.join("unit.d"));
        let source = || {
            let mut nvcc = self.nvcc();
            nvcc.args(has_extension(input, &["cu"]).then_some("-x=cu")).arg(input);
            nvcc
        };
        let mut nvcc = source();
        nvcc.args(["-c", subscripts::FLAG, "--keep", "--keep-dir"]).arg(folder).arg("-o").arg(&object);
        let said = run(nvcc.args(["-MD", "-MF"]).arg(&dependencies), &format!("{} does not compile", input.display()))?;
        self.assemble(folder, input)?;

        let (warnings, subscripts) = subscripts::extract(&said);
        let debug_ptx = || {
            let answer = source().args(["-G", "-ptx", "-o", "-"]).stdin(Stdio::null()).output();
            answer.map(|answer| String::from_utf8_lossy(&answer.stdout).into_owned()).unwrap_or_default()
        };
        let notes = Notes { warnings, diagnostics: subscripts::judge(subscripts, debug_ptx), remarks: Vec::new() };
        let mut files_read = prerequisites(&String::from_utf8_lossy(&fs::read(dependencies)?));
        files_read.push(input.to_owned());
        Ok(Unit { object, notes, files_read })
    }

    /// A build that stops at PTX accepts what no GPU would, such as too much shared memory. ptxas refuses it.
    fn assemble(&self, folder: &Path, input: &Path) -> Result<()> {
        for file in
            fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|file| has_extension(file, &["ptx"]))
        {
            let mut ptxas = Command::new(self.toolkit.tool("ptxas"));
            ptxas.arg(format!("-arch=sm_{}", self.recipe.flags.architecture())).args(["-O0", "-o", "unit.cubin"]);
            ptxas.args(self.recipe.flags.is_relocatable.then_some("--compile-only"));
            ptxas.current_dir(folder).arg(Path::new(".").join(file.file_name().unwrap_or_default()));
            run(&mut ptxas, &format!("{} does not compile for a GPU", input.display()))?;
        }
        Ok(())
    }
}

/// Returns what the tool said. If it fails, that is shown.
fn run(command: &mut Command, failure: &str) -> Result<String> {
    let answer = command.stdin(Stdio::null()).output();
    let answer = answer.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let said = String::from_utf8_lossy(&[answer.stdout, answer.stderr].concat()).into_owned();
    if !answer.status.success() {
        let _ = std::io::stderr().write_all(said.as_bytes());
        bail!(closed_library_in(&said).unwrap_or_else(|| failure.to_owned()));
    }
    Ok(said)
}

/// nvcc writes a make rule with one file on each line.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(" : ").map_or("", |(_, files)| files).lines();
    let files = files.map(|line| line.trim_end_matches('\\').trim()).filter(|file| !file.is_empty());
    files.map(|file| file.replace("\\ ", " ").into()).collect()
}
