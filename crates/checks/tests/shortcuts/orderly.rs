//! Kernels for small blocks that mostly keep the rules, as a gang needs, with accesses of each width.

use fastrand::Rng;

use crate::run::BLOCKS;

/// Each is a type, its bytes, and the registers that it moves.
const TYPES: [(&str, u32, &str); 6] = [
    ("u8", 1, "%v"),
    ("s16", 2, "%v"),
    ("u32", 4, "%v"),
    ("u64", 8, "%wide"),
    ("v2.u32", 8, "{%v, %w}"),
    ("v4.u32", 16, "{%v, %w, %w2, %w3}"),
];
/// The output has a row of 16 bytes for each thread, then a sum for each, and then counters.
const SUMS: u32 = BLOCKS * 64 * 16;
const COUNTERS: u32 = SUMS + BLOCKS * 64 * 4;
pub const BYTES: u32 = COUNTERS + 4096;

pub fn kernel(random: &mut Rng, threads: u32) -> String {
    let is_faulty = random.u32(..3) == 0;
    let mut generator = Generator { random, threads, is_faulty, labels: 0, lines: Vec::new() };
    (0..generator.random.u32(2..10)).for_each(|_| generator.statement(0, true));
    let tiles =
        TYPES.iter().enumerate().map(|(index, it)| format!(".shared .align 16 .b8 tile{index}[{}];", it.1 * 64));
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64
        .func (.param .b32 result) mix(.param .b32 value) {{
        .reg .b32 %x; ld.param.b32 %x, [value]; mad.lo.s32 %x, %x, 69069, 1; st.param.b32 [result], %x; ret; }}
        .visible .entry generated(.param .u64 input, .param .u64 output, .param .u32 number) {{
        .reg .pred %p; .reg .b32 %t, %b, %id, %v, %w, %w<4>, %sum, %n<200>, %i; .reg .b64 %input, %output, %wide, %a;
        .local .align 4 .b32 own[4]; {}
        ld.param.u64 %input, [input]; ld.param.u64 %output, [output]; ld.param.u32 %w, [number];
        mad.lo.s32 %t, %tid.y, %ntid.x, %tid.x; mad.lo.s32 %b, %ctaid.y, %nctaid.x, %ctaid.x;
        mad.lo.s32 %id, %b, {threads}, %t; mad.wide.u32 %a, %id, 4, %input; ld.global.u32 %v, [%a];
        mov.u32 %w2, %laneid; mov.u32 %w3, %b; mov.u32 %sum, %v; mov.b64 %wide, {{%id, %v}};
        st.local.u32 [own], %v; st.local.u32 [own+4], %t; st.local.u32 [own+8], %b; st.local.u32 [own+12], 7;
        {}
        mad.wide.u32 %a, %id, 4, %output; st.global.u32 [%a+{SUMS}], %sum; ret; }}",
        tiles.collect::<String>(),
        generator.lines.join("\n"),
    )
}

struct Generator<'a> {
    random: &'a mut Rng,
    threads: u32,
    /// It may leave out a barrier, stray from an array, and use another thread's part of the output.
    is_faulty: bool,
    labels: u32,
    lines: Vec<String>,
}

impl Generator<'_> {
    /// `is_uniform` says that all threads of a block come here together.
    fn statement(&mut self, depth: u32, is_uniform: bool) {
        let (kind, _, registers) = self.random.choice(TYPES).unwrap();
        let line = match self.random.u32(..18) {
            0 | 1 if depth < 2 => return self.branch(depth, is_uniform),
            2 | 3 if depth < 2 => return self.repeat(depth, is_uniform),
            4..8 if is_uniform => self.exchange(),
            8 if is_uniform && self.threads.is_multiple_of(32) => {
                let (mode, bounds) =
                    self.random.choice([("up", 0), ("down", 31), ("bfly", 0x101f), ("idx", 0x181f)]).unwrap();
                let distance = if self.random.bool() { self.random.u32(..9).to_string() } else { self.any().into() };
                format!("shfl.sync.{mode}.b32 %v|%p, %sum, {distance}, {bounds}, -1; @%p add.s32 %w, %w, 1;")
            }
            9 => format!("{} st.global.{kind} [%a], {registers};", self.row()),
            10 => format!("{} ld.global{}.{kind} {registers}, [%a];", self.row(), if self.errs() { ".nc" } else { "" }),
            11 => format!(
                "and.b32 %i, {}, 63; mad.wide.u32 %a, %i, 16, %input; ld.global.{kind} {registers}, [%a];",
                self.any()
            ),
            12 => {
                let update = self.random.choice(["add.u32", "max.s32", "xor.b32"]).unwrap();
                let row = COUNTERS + 32 * u32::from(update.as_bytes()[0]);
                format!(
                    "and.b32 %i, {}, 7; mad.wide.u32 %a, %i, 4, %output; red.global.{update} [%a+{row}], %v;",
                    self.any()
                )
            }
            13 => {
                let access = self.random.choice(["ld.local.u32 %v, [%a];", "st.local.u32 [%a], %sum;"]).unwrap();
                format!("and.b32 %i, {}, 3; mov.u64 %a, own; mad.wide.u32 %a, %i, 4, %a; {access}", self.any())
            }
            14 => "{ .param .b32 in, out; st.param.b32 [in], %sum; call (out), mix, (in); ld.param.b32 %v, [out]; }"
                .into(),
            15 if is_uniform => {
                let vote = self.random.choice(["vote.sync.ballot.b32 %v, %p, -1;", "bar.red.popc.u32 %v, 0, %p;"]);
                format!("and.b32 %i, {}, 2; setp.eq.u32 %p, %i, 0; {}", self.any(), vote.unwrap())
            }
            16 if depth == 0 && self.errs() => "setp.eq.u32 %p, %t, 3; @%p ret;".into(),
            _ if depth == 0 => format!("setp.eq.u32 %p, %b, {}; @%p ret;", self.random.u32(..BLOCKS)),
            _ => "xor.b32 %v, %v, %sum;".into(),
        };
        self.lines
            .push(line + " mov.b64 {%i, %n0}, %wide; xor.b32 %i, %i, %n0; xor.b32 %i, %i, %v; add.s32 %i, %i, %w;");
        self.lines.push("xor.b32 %i, %i, %w2; add.s32 %i, %i, %w3; mad.lo.s32 %sum, %sum, 31, %i;".into());
    }

    /// Each thread stores to its own element of a tile, and then loads any or adds to it.
    fn exchange(&mut self) -> String {
        let tile = self.random.usize(..TYPES.len());
        let (kind, size, registers) = TYPES[tile];
        let (space, base) = self
            .random
            .choice([(".shared", "mov.u64"), (".volatile.shared", "mov.u64"), ("", "cvta.shared.u64")])
            .unwrap();
        let at = |index| format!("{base} %a, tile{tile}; mad.wide.u32 %a, {index}, {size}, %a;");
        let (own, other, source) = (at("%t"), at("%i"), self.any());
        let count = self.threads + u32::from(self.errs() && self.errs());
        let [first, second] = [(); 2].map(|()| match self.random.bool() {
            _ if self.errs() => "",
            true if self.threads <= 32 || self.errs() => "bar.warp.sync -1;",
            _ => "bar.sync 0;",
        });
        let second_access = match kind == "u32" && self.random.bool() {
            true => format!("atom{}.add.u32 %v, [%a], %sum;", space.trim_start_matches(".volatile")),
            false => format!("ld{space}.{kind} {registers}, [%a];"),
        };
        format!(
            "{own} st{space}.{kind} [%a], {registers}; {first} add.s32 %i, {source}, {}; rem.u32 %i, %i, {count};
            {other} {second_access} {second}",
            self.random.u32(..4)
        )
    }

    fn branch(&mut self, depth: u32, is_uniform: bool) {
        let (tested, end) = (self.any(), self.label());
        self.lines
            .push(format!("and.b32 %i, {tested}, 7; setp.lt.u32 %p, %i, {}; @%p bra L{end};", self.random.u32(1..7)));
        (0..self.random.u32(1..4)).for_each(|_| self.statement(depth + 1, is_uniform && tested == "%b"));
        self.lines.push(format!("L{end}:"));
    }

    fn repeat(&mut self, depth: u32, is_uniform: bool) {
        let (count, top) = (self.any(), self.label());
        self.lines.push(format!("and.b32 %n{top}, {count}, 3;\nL{top}:"));
        (0..self.random.u32(1..4)).for_each(|_| self.statement(depth + 1, is_uniform && count == "%b"));
        self.lines.push(format!("sub.s32 %n{top}, %n{top}, 1; setp.gt.s32 %p, %n{top}, 0; @%p bra L{top};"));
    }

    /// Puts in `%a` the address of a row of the output: the thread's own, unless all blocks stray or only a late one.
    fn row(&mut self) -> String {
        let shift = if self.errs() { self.random.choice([1, self.threads, 5 * self.threads]).unwrap() } else { 0 };
        let late = if shift == 0 && self.is_faulty && self.random.bool() { 7 * self.threads } else { shift };
        format!(
            "setp.eq.u32 %p, %b, {}; selp.u32 %i, {late}, {shift}, %p; add.s32 %i, %i, %id; rem.u32 %i, %i, {};
            mad.wide.u32 %a, %i, 16, %output;",
            BLOCKS - 2,
            BLOCKS * self.threads
        )
    }

    fn any(&mut self) -> &'static str {
        self.random.choice(["%t", "%t", "%b", "%b", "%id", "%sum"]).unwrap()
    }

    fn errs(&mut self) -> bool {
        self.is_faulty && self.random.u32(..4) == 0
    }

    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }
}
