//! Kernels for many blocks, whose branches and addresses depend on the thread, a parameter, the block or data.

use fastrand::Rng;

use crate::run::BLOCKS;

/// The words in the input, in the output, and in the shared array.
const WORDS: u32 = 4096;
pub const BYTES: u32 = WORDS * 4;
const LOCAL_WORDS: u32 = 8;
/// The first three come from the thread's index and a parameter, the next from the block's, and the rest from memory.
const VARIABLES: u32 = 7;
const STEADY_VARIABLES: u32 = 3;

pub fn kernel(random: &mut Rng, threads: u32) -> String {
    let is_faulty = random.bool();
    let has_mbarrier = random.u32(..3) == 0;
    let mut generator = Generator { random, threads, is_faulty, has_mbarrier, labels: 0, lines: Vec::new() };
    generator.set_up();
    (0..generator.random.u32(4..20)).for_each(|_| generator.statement(0, true));
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64
        .visible .entry generated(.param .u64 input, .param .u64 output, .param .u32 number) {{
        .reg .pred %p; .reg .b32 %v<{VARIABLES}>, %n<200>, %id, %i, %s; .reg .b64 %input, %output, %own, %a, %state;
        .shared .align 16 .b32 tile[{WORDS}]; .shared .b64 meeting; .local .align 4 .b32 own[{LOCAL_WORDS}];
        {}
        mad.lo.s32 %i, %v1, 31, %v2; mad.lo.s32 %i, %i, 31, %v3; mad.lo.s32 %i, %i, 31, %v4;
        mad.lo.s32 %i, %i, 31, %v5; mad.lo.s32 %i, %i, 31, %v6;
        mad.wide.u32 %a, %id, 4, %output; st.global.u32 [%a], %i; ret; }}",
        generator.lines.join("\n")
    )
}

struct Generator<'a> {
    random: &'a mut Rng,
    threads: u32,
    /// It may leave things unset, stray from arrays, and divide its threads at a barrier.
    is_faulty: bool,
    /// Its threads meet at that, and so must all stay.
    has_mbarrier: bool,
    labels: u32,
    lines: Vec<String>,
}

impl Generator<'_> {
    fn set_up(&mut self) {
        self.lines.push(
            "ld.param.u64 %input, [input]; ld.param.u64 %output, [output]; mov.u64 %own, own; mov.u32 %s, tile;
            mov.u32 %v0, %tid.x; xor.b32 %v1, %v0, 5; ld.param.u32 %v2, [number]; mov.u32 %v3, %ctaid.x;
            mad.lo.s32 %id, %v3, %ntid.x, %v0; mad.wide.u32 %a, %id, 4, %input; ld.global.u32 %v4, [%a];
            shr.u32 %v5, %v4, 9;"
                .into(),
        );
        if !self.errs() {
            self.lines.push("mov.u32 %v6, 3;".into());
        }
        for word in 0..LOCAL_WORDS - u32::from(self.errs()) {
            self.lines.push(format!("st.local.u32 [own+{}], %v4;", word * 4));
        }
        for row in 0..4 - u32::from(self.errs()) {
            self.lines.push(format!("mad.lo.s32 %i, %v0, 4, %s; st.shared.u32 [%i+{}], %v4;", row * self.threads * 4));
        }
        if self.has_mbarrier {
            self.lines.push(self.initialise("%v0", 0));
        }
        self.lines.push("bar.sync 0;".into());
    }

    /// By the threads in which a register has this value.
    fn initialise(&self, register: &str, value: u32) -> String {
        format!("setp.eq.u32 %p, {register}, {value}; @%p mbarrier.init.shared.b64 [meeting], {};", self.threads)
    }

    /// All threads arrive and then wait, at times with a statement in between or a careless use of the barrier after.
    fn meet_at_mbarrier(&mut self) {
        self.lines.push("mbarrier.arrive.shared.b64 %state, [meeting];".into());
        if self.random.u32(..4) == 0 {
            self.statement(3, false);
        }
        let wait = self.label();
        self.lines.push(format!("L{wait}: mbarrier.try_wait.shared.b64 %p, [meeting], %state; @!%p bra L{wait};"));
        if self.errs() {
            // Only a block that comes after the recorded one does it.
            self.lines.extend([self.initialise("%id", self.threads * (BLOCKS - 1)), "bar.sync 0;".into()]);
        }
    }

    /// `is_uniform` says that all threads of a block come here together.
    fn statement(&mut self, depth: u32, is_uniform: bool) {
        let (to, from, any) = (self.random.u32(4..VARIABLES), self.variable(), self.random.u32(..VARIABLES));
        let may_meet = is_uniform || !self.has_mbarrier && self.errs() && self.errs();
        let line = match self.random.u32(..20) {
            0..3 if depth < 3 => return self.branch(depth),
            3 | 4 if depth < 3 => return self.repeat(depth, is_uniform),
            5..8 | 9 if may_meet && self.has_mbarrier => return self.meet_at_mbarrier(),
            5..8 if may_meet => "bar.sync 0;".into(),
            8 if may_meet => match self.random.bool() {
                true => "bar.warp.sync -1;".into(),
                false => format!("shfl.sync.bfly.b32 %v{}, %v{from}, 1, 31, -1;", from.max(1)),
            },
            9 if !self.has_mbarrier && self.random.u32(..3) == 0 => format!("{} @%p ret;", self.test()),
            10 | 11 => format!("{} ld.shared.u32 %v{to}, [%i];", self.shared_address()),
            12 | 13 => format!("{} st.shared.u32 [%i], %v{any};", self.shared_address()),
            14 => match self.random.u32(..4) {
                0 => format!("{} atom.shared.add.u32 %v{to}, [%i], 1;", self.shared_address()),
                1 => format!("{} st.shared.u8 [%i+1], %v{any};", self.shared_address()),
                2 => format!("{} and.b32 %i, %i, -8; ld.shared.v2.u32 {{%v5, %v6}}, [%i];", self.shared_address()),
                _ => format!("{} st.global.u32 [%a], %v{any};", self.address("%output", WORDS)),
            },
            15 => format!("{} ld.global.u32 %v{to}, [%a];", self.address("%input", WORDS)),
            16 => format!("{} ld.local.u32 %v{to}, [%a];", self.address("%own", LOCAL_WORDS)),
            17 => format!("{} st.local.u32 [%a], %v{any};", self.address("%own", LOCAL_WORDS)),
            _ => {
                let opcode = if self.errs() { "div.u32" } else { self.random.choice(["add.s32", "xor.b32"]).unwrap() };
                format!("{opcode} %v{}, %v{from}, %v{};", self.random.u32(from.max(1)..VARIABLES), self.variable())
            }
        };
        self.lines.push(line);
    }

    fn branch(&mut self, depth: u32) {
        let (test, otherwise, end) = (self.test(), self.label(), self.label());
        self.lines.push(format!("{test} @!%p bra L{otherwise};"));
        (0..self.random.u32(1..4)).for_each(|_| self.statement(depth + 1, false));
        self.lines.push(format!("bra L{end};\nL{otherwise}:"));
        (0..self.random.u32(..2)).for_each(|_| self.statement(depth + 1, false));
        self.lines.push(format!("L{end}:"));
    }

    fn repeat(&mut self, depth: u32, is_uniform: bool) {
        let (top, is_constant, counted) = (self.label(), self.random.bool(), self.random.u32(..VARIABLES));
        let count = if is_constant { "2".into() } else { format!("%v{counted}") };
        self.lines.push(format!("and.b32 %n{top}, {count}, {};\nL{top}:", if depth == 0 { 7 } else { 3 }));
        (0..self.random.u32(1..5)).for_each(|_| self.statement(depth + 1, is_uniform && is_constant));
        self.lines.push(format!("sub.s32 %n{top}, %n{top}, 1; setp.gt.s32 %p, %n{top}, 0; @%p bra L{top};"));
    }

    /// Sets `%p` in some of the threads, or in all but those of a few blocks.
    fn test(&mut self) -> String {
        match self.random.u32(..4) {
            0 => format!(
                "setp.{}.u32 %p, %ctaid.x, {};",
                self.random.choice(["eq", "ne"]).unwrap(),
                self.random.u32(..24)
            ),
            // Every block passes this as a guard, unless its data is undefined.
            1 if self.random.bool() => "setp.ne.u32 %p, %v4, 12345;".into(),
            _ => format!("and.b32 %i, %v{}, 63; setp.lt.u32 %p, %i, {};", self.variable(), self.random.u32(1..40)),
        }
    }

    /// Puts in `%i` the address of a word in the rows that were set up: mostly one of the thread's own.
    fn shared_address(&mut self) -> String {
        let row = if self.errs() && self.errs() { WORDS - 3 } else { self.random.u32(..4) * self.threads };
        let column = if self.random.bool() { 0 } else { self.variable() };
        format!("rem.u32 %i, %v{column}, {}; add.s32 %i, %i, {row}; mad.lo.s32 %i, %i, 4, %s;", self.threads)
    }

    /// Puts in `%a` the address of a word of an array.
    fn address(&mut self, array: &str, words: u32) -> String {
        let (index, shift) = (self.random.u32(..VARIABLES), if self.errs() { self.random.i32(-1..2) } else { 0 });
        format!("and.b32 %i, %v{index}, {}; add.s32 %i, %i, {shift}; mad.wide.s32 %a, %i, 4, {array};", words - 1)
    }

    fn variable(&mut self) -> u32 {
        let end = if self.random.u32(..3) == 0 { VARIABLES } else { STEADY_VARIABLES };
        self.random.u32(..end)
    }

    fn errs(&mut self) -> bool {
        self.is_faulty && self.random.u32(..4) == 0
    }

    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }
}
