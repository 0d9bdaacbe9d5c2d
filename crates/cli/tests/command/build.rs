//! Compiling, and the cache of builds.

use std::fs;
use std::process::Stdio;

use crate::{Answer, FIXTURES, Folder, OVERRUN, RACE};

/// Prints a number from a header and a flag, and the file that it runs from. Plain C compiles quickly.
const TELLTALE: &str = r#"#include <stdio.h>
#include "a header.h"
int main(int count, char **arguments) { printf("%d %s", FROM_HEADER + FROM_FLAG, arguments[0]); }
"#;

fn telltale() -> Folder {
    let folder = Folder::new();
    folder.write("main.c", TELLTALE).write("a header.h", "#define FROM_HEADER 10\n");
    folder
}

#[test]
fn only_a_changed_program_is_compiled_again() {
    let folder = telltale();
    let built_at = |answer: Answer| fs::metadata(answer.stdout.split_once(' ').unwrap().1).unwrap().modified().unwrap();
    let first = built_at(folder.run("warpcheck run main.c -DFROM_FLAG=1").exits(0).says("11 "));
    folder.write("main.c", TELLTALE);
    assert_eq!(built_at(folder.run("warpcheck run main.c -DFROM_FLAG=1").says("11 ")), first);
    folder.run("warpcheck run main.c -DFROM_FLAG=2").says("12 ");
    folder.write("a header.h", "#define FROM_HEADER 20\n");
    folder.run("warpcheck run main.c -DFROM_FLAG=1").says("21 ");
}

#[test]
fn runs_at_once_and_after_a_kill_get_a_whole_program() {
    let folder = telltale();
    let start = || {
        let mut run = folder.command("warpcheck run main.c -DFROM_FLAG=1");
        run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let [mut killed, first, second] = [start(), start(), start()];
    std::thread::sleep(std::time::Duration::from_millis(100));
    killed.kill().unwrap();
    killed.wait().unwrap();
    for run in [first, second, start()] {
        Answer::from(run.wait_with_output().unwrap()).exits(0).says("11 ");
    }
}

#[test]
fn a_full_disk_fails_the_build_and_spoils_no_later_one() {
    let folder = telltale();
    folder.write_script("cramped", "trap '' XFSZ; ulimit -f 8; exec \"$@\"");
    folder.run("sh cramped warpcheck run main.c -DFROM_FLAG=1").exits(125);
    folder.run("warpcheck run main.c -DFROM_FLAG=1").exits(0).says("11 ");
}

#[test]
fn a_compile_error_shows_the_compilers_message_and_replaces_the_old_report() {
    let folder = Folder::new();
    folder.write("bad.cu", "__global__ void kernel() { missing = 1; }\n").write("out.sarif", "stale");
    folder.run("warpcheck run --sarif out.sarif bad.cu").exits(125).says("bad.cu(1): error").says("does not compile");
    assert!(folder.read("out.sarif").contains(r#""executionSuccessful": false"#));
}

#[test]
fn what_no_gpu_would_accept_does_not_compile() {
    let source =
        "__global__ void kernel(int *i) { __shared__ int big[20000]; big[*i] = 1; *i = big[0]; }\nint main() {}";
    Folder::new().write("big.cu", source).run("warpcheck run big.cu").exits(125).says("too much shared data");
}

#[test]
fn bad_command_lines_are_named() {
    let folder = telltale();
    folder.write("notes.txt", "").write("$(touch pwned).cu", "");
    folder.run("warpcheck run absent.cu").exits(125).says("cannot read absent.cu");
    folder.run("warpcheck run absent").exits(125).says("no file or program named absent");
    folder.run("warpcheck run notes.txt").exits(125).says("neither a program");
    folder.run("warpcheck run main.c 100").exits(125).says("arguments go after `--`");
    folder.run("warpcheck run --sarfi x true").exits(125).says("`--sarfi` is not an option");
    folder.run("warpcheck main.c").exits(125).says("use `warpcheck run main.c`");
    folder.run("warpcheck run .").exits(125).says("is a folder");
    folder.run("warpcheck run main.c -I").exits(125).says("`-I` needs a value");
    folder.run("warpcheck run -c main.c").exits(125).says("no program to run");
    folder.run("warpcheck run --root main.c main.c").exits(125).says("is not a folder");
    folder.run("warpcheck run --skip everything main.c").exits(125).says("possible values");
    folder.run("warpcheck run --kernel ( main.c").exits(125).says("--kernel");
    folder.run("warpcheck run --sarif absent/out.sarif main.c").exits(125).says("cannot write absent/out.sarif");
    folder.run("warpcheck run '$(touch pwned).cu'").exits(125).says("its path");
    assert!(!folder.path("pwned").exists());
}

#[test]
fn a_source_saved_on_windows_gives_the_same_findings() {
    let clean = fs::read_to_string(format!("{FIXTURES}/faults.cu")).unwrap();
    let crlf = clean.replace('\n', "\r\n").replacen("\r\n", "\r", 3).replace("    ", "\t");
    let (before, after) = crlf.split_once("<script>").unwrap();
    let saved = [b"\xef\xbb\xbf", before.as_bytes(), b"caf\xe9 ", after.as_bytes()].concat();
    let folder = Folder::new();
    folder.write("mes données/Été 1.CU", saved);
    let answer = folder.run("warpcheck run --sarif out.sarif 'mes données/Été 1.CU' -- overrun race");
    answer.exits(1).says("--> mes données/Été 1.CU:8:").says("data[threadIdx.x + 1] = 1;");
    assert_eq!(folder.findings("out.sarif"), [RACE, OVERRUN]);
    assert!(folder.read("out.sarif").contains(r#""uri": "mes%20donn%C3%A9es/%C3%89t%C3%A9%201.CU""#));
}

#[test]
fn device_code_links_across_files_of_one_name() {
    let folder = Folder::new();
    folder.write("lib/part.cu", "__device__ void put(int *out) {\n    out[1] = 1;\n}\n");
    folder.write(
        "app/part.cu",
        "__device__ void put(int *out);\n__global__ void kernel(int *out) { put(out); }\n\
         int main() { int *out; cudaMalloc(&out, 4); kernel<<<1, 1>>>(out); cudaFree(out); }\n",
    );
    let answer = folder.run("warpcheck run -rdc=true app/part.cu lib/part.cu");
    answer.exits(1).says("--> lib/part.cu:2:").says("is reached from app/part.cu:2");
}

#[test]
fn a_shared_library_among_the_inputs_is_found_when_the_program_starts() {
    let folder = Folder::new();
    folder
        .write("lib/seven.c", "int seven(void) { return 7; }")
        .write("main.c", "int seven(void);\nint main() { return seven(); }");
    folder.run("cc -shared -Wl,-soname,libseven.so lib/seven.c -o lib/libseven.so").exits(0);
    folder.run("warpcheck run main.c lib/libseven.so").exits(7);
}

#[test]
fn a_closed_library_is_named() {
    let source = "#include <curand.h>\nint main() { curandGenerator_t g; curandCreateGenerator(&g, CURAND_RNG_TEST); }";
    let folder = Folder::new();
    folder.write("random.cpp", source).run("warpcheck run random.cpp -lcurand").exits(125).says("cuRAND's host API");
}
