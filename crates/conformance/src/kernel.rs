//! The PTX that puts one form to the GPU.

use warpcheck_ptx::Type;

use crate::forms::{Form, register_bits};

pub const MODULE_HEAD: &str = ".version 8.7\n.target sm_90\n.address_size 64\n";

/// A kernel in which each thread reads its sample, four 64-bit words, and writes its results over the first two.
pub fn kernel(name: &str, form: &Form) -> String {
    let semantics = &form.semantics;
    let mut lines = vec![
        format!(".visible .entry {name}(.param .u64 samples) {{"),
        ".reg .b64 sample; .reg .b32 block, thread, word;".into(),
        "ld.param.u64 sample, [samples]; mov.u32 block, %ctaid.x; mov.u32 thread, %tid.x; mov.u32 word, %ntid.x;"
            .into(),
        "mad.lo.u32 thread, block, word, thread; mad.wide.u32 sample, thread, 32, sample;".into(),
    ];
    let mut sources = Vec::new();
    for (index, &ty) in semantics.inputs.iter().enumerate() {
        let (register, place) = (format!("in{index}"), format!("[sample+{}]", 8 * index));
        lines.push(match register_bits(ty) {
            1 => format!(".reg .pred {register}; ld.global.u32 word, {place}; setp.ne.u32 {register}, word, 0;"),
            bits => format!(".reg .b{bits} {register}; ld.global.b{bits} {register}, {place};"),
        });
        sources.push(selected(form, index + 1, &register));
    }
    if let Some(table) = form.table {
        sources[3] = table.to_string();
    }
    if semantics.reads_carry {
        sources.pop();
        lines.push("add.cc.u32 word, word, 0xffffffff;".into());
    }
    let (mut destination, mut stores) = (selected(form, 0, "out0"), Vec::new());
    for (index, output) in form.outputs().iter().enumerate() {
        let (register, bits) = (format!("out{index}"), register_bits(output.output));
        let place = format!("[sample+{}]", 8 * index);
        if index == 1 && semantics.writes_carry {
            stores.insert(0, format!("addc.u32 word, 0, 0; st.global.u32 {place}, word;"));
        } else if output.output == Type::Pred {
            lines.push(format!(".reg .pred {register};"));
            stores.push(format!("selp.u32 word, 1, 0, {register}; st.global.u32 {place}, word;"));
            destination += if index == 1 { "|out1" } else { "" };
        } else {
            lines.push(format!(".reg .b{bits} {register};"));
            stores.push(format!("st.global.b{bits} {place}, {register};"));
        }
    }
    lines.push(format!("{} {destination}, {};", form.opcode, sources.join(", ")));
    lines.extend(stores);
    lines.join("\n") + "\nret;\n}\n"
}

fn selected(form: &Form, operand: usize, register: &str) -> String {
    let selector = form.selectors.get(operand).copied().unwrap_or_default();
    let (sign, part) = selector.strip_prefix('-').map_or(("", selector), |part| ("-", part));
    format!("{sign}{register}{}{part}", if part.is_empty() { "" } else { "." })
}
