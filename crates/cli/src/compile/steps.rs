//! Runs the compiler: each source to an object, several at a time, then the link.

use std::collections::BTreeSet;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};

use super::compiler::Compiler;
use super::{Notes, Recipe, has_extension, is_source, subscripts};
use crate::cache::Cache;
use crate::elf::closed_library_in;
use crate::toolkit::{StandIn, Toolkit};

struct Build<'a> {
    recipe: &'a Recipe<'a>,
    toolkit: &'a Toolkit,
    compiler: Compiler<'a>,
    work: &'a Path,
}

/// What one input adds to the program.
#[derive(Default)]
struct Unit {
    object: PathBuf,
    notes: Notes,
    files_read: Vec<PathBuf>,
}

/// What nvcc and ptxas say of a kernel that uses the device runtime in a build without `-rdc=true`.
const SIGNS_OF_DEVICE_RUNTIME: [&str; 2] = ["requires separate compilation mode", "extern function '__cudaCDP"];

#[derive(Debug, thiserror::Error)]
#[error("warpcheck: a kernel uses the device runtime, so the program is built with -rdc=true")]
struct NeedsDeviceLink;

/// Writes `program`, and returns what the compiler said and the files that it read.
pub(super) fn compile(
    recipe: &Recipe,
    toolkit: &Toolkit,
    cache: &Cache,
    program: &Path,
) -> Result<(Notes, Vec<PathBuf>)> {
    attempt(recipe, toolkit, cache, program).or_else(|error| {
        let reason = error.downcast::<NeedsDeviceLink>()?;
        let recipe = Recipe { flags: recipe.flags.relocatable(), clang: recipe.clang.clone(), ..*recipe };
        let (mut notes, files) = attempt(&recipe, toolkit, cache, program)?;
        notes.warnings += &format!("{reason}\n");
        Ok((notes, files))
    })
}

fn attempt(recipe: &Recipe, toolkit: &Toolkit, cache: &Cache, program: &Path) -> Result<(Notes, Vec<PathBuf>)> {
    let work = cache.scratch()?;
    let compiler = Compiler::new(recipe, StandIn::of(toolkit, cache)?, work.path());
    let build = Build { recipe, toolkit, compiler, work: work.path() };

    let mut notes = Notes::default();
    let mut files = BTreeSet::new();
    let mut objects = Vec::new();
    for unit in build.units()? {
        objects.push(unit.object);
        notes.warnings += &unit.notes.warnings;
        notes.diagnostics.extend(unit.notes.diagnostics);
        files.extend(unit.files_read.into_iter().filter(|file| !file.starts_with(&build.compiler.stand_in.root)));
    }
    notes.warnings += &run(build.compiler.link(&objects).arg("-o").arg(program), "the program does not link")?;
    for folder in &recipe.flags.library_folders {
        files.extend(recipe.flags.libraries.iter().map(|name| Path::new(folder).join(format!("lib{name}.a"))));
    }
    Ok((notes, files.into_iter().collect()))
}

impl Build<'_> {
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
        let mut compile = self.compiler.object(input, folder);
        compile.arg("-o").arg(&object).args(["-MD", "-MT", "unit", "-MF"]).arg(&dependencies);
        let said = run(&mut compile, &format!("{} does not compile", input.display()))?;
        self.assemble(folder, input)?;

        let (warnings, subscripts) = subscripts::extract(&said);
        let debug_ptx = || {
            let answer = self.compiler.debug_ptx(input).stdin(Stdio::null()).output();
            answer.map(|answer| String::from_utf8_lossy(&answer.stdout).into_owned()).unwrap_or_default()
        };
        let notes = Notes { warnings, diagnostics: subscripts::judge(subscripts, debug_ptx) };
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
        ensure!(!SIGNS_OF_DEVICE_RUNTIME.iter().any(|sign| said.contains(sign)), NeedsDeviceLink);
        let _ = std::io::stderr().write_all(said.as_bytes());
        bail!(closed_library_in(&said).unwrap_or_else(|| failure.to_owned()));
    }
    Ok(said)
}

/// The files after the colon of a make rule, in which a backslash protects a space or joins two lines.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(':').map_or("", |(_, files)| files);
    let files = files.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#");
    files.split_ascii_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}
