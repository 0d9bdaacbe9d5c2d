//! An instruction's operands.

use super::Parser;
use super::expression::Constant;
use super::scopes::Binding;
use crate::error::{Error, Result};
use crate::lexer::{Kind, Token};
use crate::{Operand, Register, Symbol};

/// The few ways in which an opcode changes how its operands read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    /// A name is a label, whatever else bears it.
    Branch,
    /// Parentheses make a list.
    Call,
    /// `name[index]` is an element's address rather than an access to it.
    Move,
    Other,
}

impl Context {
    pub fn of(opcode: &str) -> Self {
        match opcode.as_bytes() {
            [b'b', b'r', b'a'] | [b'b', b'r', b'a', b'.', ..] => Self::Branch,
            [b'c', b'a', b'l', b'l', ..] => Self::Call,
            [b'm', b'o', b'v', b'.', ..] | [b'c', b'v', b't', b'a', ..] => Self::Move,
            _ => Self::Other,
        }
    }
}

impl<'a> Parser<'a> {
    /// A label comes back as the number of its use, which the end of the body resolves.
    pub(super) fn operand(&mut self, context: Context) -> Result<Operand> {
        let operand = match self.token.kind {
            Kind::Word if self.token.text != "WARP_SZ" => {
                let word = self.advance();
                let found = if context == Context::Branch { None } else { self.resolve(word, context)? };
                match found {
                    Some(operand) => operand,
                    None => return Ok(Operand::Label(self.labels.refer(word.text.into(), word.line))),
                }
            }
            Kind::Mark(b'[') => self.skip().address()?,
            Kind::Mark(b'(') if context == Context::Call => Operand::List(self.skip().list(b')', Self::value)?),
            _ => self.value()?,
        };
        Ok(if self.eat(b'|') { Operand::Pair(operand.into(), self.named_operand()?.into()) } else { operand })
    }

    fn value(&mut self) -> Result<Operand> {
        let is_name = |token: Token| token.kind == Kind::Word && token.text != "WARP_SZ";
        match self.token.kind {
            _ if is_name(self.token) => self.named_operand(),
            Kind::Mark(b'{') => self.skip().nested(|parser| parser.list(b'}', Self::value)).map(Operand::Vector),
            Kind::Mark(sign @ (b'!' | b'-')) if is_name(self.peek()) => match (sign, self.skip().named_operand()?) {
                (b'!', Operand::Register(register)) => Ok(Operand::Not(register)),
                (b'-', Operand::Register(register)) => {
                    Ok(Operand::Selected { register, selector: self.intern(""), negated: true })
                }
                (b'-', Operand::Selected { register, selector, .. }) => {
                    Ok(Operand::Selected { register, selector, negated: true })
                }
                _ => Err(self.error(format!("`{}` must stand before a register or a constant", char::from(sign)))),
            },
            _ => Ok(match self.constant()? {
                Constant::Signed(value) => Operand::Integer(value),
                Constant::Unsigned(value) => Operand::Integer(value as i64),
                Constant::Single(bits) => Operand::Float32(bits),
                Constant::Double(value) => Operand::Float64(value.to_bits()),
            }),
        }
    }

    fn address(&mut self) -> Result<Operand> {
        let base = self.value()?;
        if self.eat(b',') {
            let mut parts = self.list(b']', Self::value)?;
            parts.insert(0, base);
            return Ok(Operand::Indexed(parts));
        }
        let address = match base {
            Operand::Symbol(symbol, offset) => Operand::Address(Operand::Symbol(symbol, 0).into(), offset),
            Operand::Register(_) | Operand::Integer(_) => Operand::Address(base.into(), self.offset()?),
            _ => return Err(self.error("an address must begin with a register, a variable or an integer")),
        };
        self.expect(b']')?;
        Ok(address)
    }

    /// A name that is no label.
    pub(super) fn named_operand(&mut self) -> Result<Operand> {
        let word = self.token;
        self.name()?;
        self.resolve(word, Context::Move)?.ok_or_else(|| undeclared(word))
    }

    fn resolve(&mut self, word: Token<'a>, context: Context) -> Result<Option<Operand>> {
        let (name, suffix) = match word.text.bytes().position(|byte| byte == b'.') {
            Some(dot) => (&word.text[..dot], Some(&word.text[dot + 1..])),
            None => (word.text, None),
        };
        Ok(Some(match (self.find(name), suffix) {
            (Some(Binding::Registers { first, length: 1 }), None) => Operand::Register(first),
            (Some(Binding::Registers { first, length: 1 }), Some(selector)) if is_video_selector(selector) => {
                Operand::Selected { register: first, selector: self.intern(selector), negated: false }
            }
            (Some(Binding::Registers { first, length }), None) => {
                Operand::Vector((first.0..first.0 + length).map(Register).map(Operand::Register).collect())
            }
            (Some(Binding::Registers { first, length }), Some(suffix)) => match component(suffix) {
                Some(index) if index < length && length > 1 => Operand::Register(Register(first.0 + index)),
                _ => return Err(Error::at(word.line, format!("`{name}` has no part `.{suffix}`"))),
            },
            (Some(Binding::Symbol { symbol, stride }), None) => self.symbol_operand(symbol, stride, context)?,
            (None, None) if name == "_" => Operand::Sink,
            (None, _) if is_special(name) => Operand::Special(self.intern(word.text)),
            _ => return Ok(None),
        }))
    }

    fn symbol_operand(&mut self, symbol: Symbol, stride: u32, context: Context) -> Result<Operand> {
        if !self.eat(b'[') {
            return Ok(Operand::Symbol(symbol, self.offset()?));
        }
        let offset = self.integer()?.wrapping_mul(stride.into());
        self.expect(b']')?;
        Ok(match context {
            Context::Move => Operand::Symbol(symbol, offset),
            _ => Operand::Address(Operand::Symbol(symbol, 0).into(), offset),
        })
    }

    pub(super) fn find(&mut self, name: &'a str) -> Option<Binding> {
        self.scopes.find(name).or_else(|| self.symbols.get(name).copied())
    }
}

fn undeclared(word: Token) -> Error {
    Error::at(word.line, format!("`{}` is not declared", word.text))
}

fn component(suffix: &str) -> Option<u32> {
    Some(match suffix {
        "x" | "r" => 0,
        "y" | "g" => 1,
        "z" | "b" => 2,
        "w" | "a" => 3,
        _ => return None,
    })
}

fn is_video_selector(suffix: &str) -> bool {
    matches!(suffix.as_bytes(), [b'b' | b'h', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit))
}

/// <https://docs.nvidia.com/cuda/parallel-thread-execution/#special-registers>, without their trailing numbers.
fn is_special(name: &str) -> bool {
    #[rustfmt::skip]
    const STEMS: [&str; 37] = [
        "tid", "ntid", "ctaid", "nctaid", "laneid", "warpid", "nwarpid", "smid", "nsmid", "gridid",
        "is_explicit_cluster", "clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid", "cluster_ctarank",
        "cluster_nctarank", "lanemask_eq", "lanemask_le", "lanemask_lt", "lanemask_ge", "lanemask_gt",
        "clock", "clock_hi", "pm", "envreg", "globaltimer", "globaltimer_lo", "globaltimer_hi",
        "reserved_smem_offset", "reserved_smem_offset_begin", "reserved_smem_offset_end", "reserved_smem_offset_cap",
        "total_smem_size", "aggr_smem_size", "dynamic_smem_size", "current_graph_exec",
    ];
    let is_numbering = |character: char| character.is_ascii_digit() || character == '_';
    name.strip_prefix('%').is_some_and(|name| STEMS.contains(&name.trim_end_matches(is_numbering)))
}
