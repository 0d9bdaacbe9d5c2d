//! Suppressions, baselines and --deny.

use crate::{FIXTURES, Folder, LEAK, OVERRUN, RACE};

fn copy_of_faults(edit: impl Fn(String) -> String) -> Vec<u8> {
    edit(std::fs::read_to_string(format!("{FIXTURES}/faults.cu")).unwrap()).into_bytes()
}

#[test]
fn rules_suppress_by_kind_file_and_kernel() {
    let folder = Folder::new();
    for (rule, left) in [
        ("kind = 'leak'", &[RACE, OVERRUN][..]),
        ("kernel = 'over*'", &[RACE, LEAK]),
        ("file = '/**/fixtures'\r\nkind = 'Data_Race'\r\nreason = 'known'", &[LEAK, OVERRUN]),
        ("file = '*.cu'", &[RACE, LEAK, OVERRUN]),
    ] {
        folder.write("warpcheck.toml", format!("\u{feff}# Ours.\n[[suppress]]\n{rule}\n"));
        let remark = if left.len() == 3 { "warpcheck.toml:2 is unused" } else { "suppressed" };
        folder.run("warpcheck run --sarif out.sarif FAULTS -- overrun race leak").says(remark);
        assert_eq!(folder.findings("out.sarif"), left);
    }
}

#[test]
fn a_mistake_in_the_configuration_is_named() {
    for (rule, complaint) in
        [("kind = 'races'", "not a kind of finding"), ("knd = 'leak'", "unknown field `knd`"), ("", "it needs a kind")]
    {
        let folder = Folder::new();
        folder.write("warpcheck.toml", format!("[[suppress]]\n{rule}"));
        folder.run("warpcheck run FAULTS").exits(125).says("warpcheck.toml").says("line ").says(complaint);
    }
}

#[test]
fn comments_suppress_their_line_or_the_next() {
    let folder = Folder::new();
    let commented = copy_of_faults(|source| {
        (source.replace("// <script>", "// warpcheck: allow(leak, out-of-bounds) "))
            .replace("    data[0] = threadIdx.x;", "    /* warpcheck: allow(data-race) */\n    data[0] = threadIdx.x;")
            .replace("data[threadIdx.x] = 0;", "data[threadIdx.x] = 0; // warpcheck: allow(misaligned)")
            .replace("return status;", "return status; // warpcheck: allow(all)")
    });
    let answer = folder.write("a.cu", commented).run("warpcheck run a.cu -- overrun race");
    answer.exits(0).says("suppressed").says("a.cu:21 is unused").says("a.cu:41 is ignored").omits("a.cu:8");
}

#[test]
fn only_findings_that_the_baseline_lacks_fail_although_lines_moved() {
    let folder = Folder::new();
    folder.write("faults.cu", copy_of_faults(|source| format!("\n\n{}", source.replace("    ", "  "))));
    folder.run("warpcheck run --root FIXTURES --sarif old.sarif FAULTS -- overrun").exits(1);
    let same = folder.run("warpcheck run --baseline old.sarif --sarif new.sarif faults.cu -- overrun");
    same.exits(0).says("1 finding already in the baseline").omits("out-of-bounds");
    let worse = folder.run("warpcheck run --baseline new.sarif faults.cu -- overrun race");
    worse.exits(1).says("error[data-race]").omits("out-of-bounds");
    folder.run("warpcheck run --baseline faults.cu faults.cu").exits(125).says("not a SARIF file");
}

#[test]
fn denied_warnings_fail() {
    let folder = Folder::new();
    folder.run("warpcheck run --deny warnings FAULTS -- leak").exits(1).says("error[leak]");
    folder.run("warpcheck run --deny leak FAULTS -- leak").exits(1);
    folder.run("warpcheck run --deny data-race FAULTS -- leak").exits(0);
}
