//! The APIs against an H100's answers, and what only a whole process shows.

use std::fs;

use crate::{FIXTURES, Folder};

#[test]
fn queries_and_misuse_get_the_answers_of_an_h100() {
    let programs = [("api", ""), ("texture", ""), ("graph", ""), ("driver", "-lcuda"), ("device-launch", "-rdc=true")];
    for (subject, flags) in programs {
        let program = format!("{subject}-answers");
        let answer = Folder::new().run(&format!("warpcheck run FIXTURES/{program}.cu {flags}")).exits(1);
        let recorded = fs::read_to_string(format!("{FIXTURES}/{program}.out")).unwrap();
        let difference = similar::TextDiff::from_lines(&recorded, &answer.stdout);
        assert!(answer.stdout == recorded, "{}", difference.unified_diff());
    }
}

#[test]
fn a_child_forked_after_the_first_call_is_told_so() {
    let folder = Folder::new();
    folder.write(
        "fork.cu",
        "#include <cstdio>\n#include <sys/wait.h>\n#include <unistd.h>\n\
         __global__ void nothing() {}\n\
         int main() {\n\
             nothing<<<1, 1>>>();\n\
             if (fork() == 0) printf(\"child got %d\\n\", cudaDeviceSynchronize());\n\
             else wait(nullptr), printf(\"parent got %d\\n\", cudaDeviceSynchronize());\n\
         }\n",
    );
    folder.run("warpcheck run --sarif out.sarif fork.cu").exits(1).says("child got 3\nparent got 0").says("forked");
    assert_eq!(folder.findings("out.sarif"), ["api-error 7"]);
}
