//! A function's body: scopes, labels and instructions.

use std::sync::Arc;

use super::Parser;
use super::labels::Target;
use super::operand::Context;
use super::variable::Level;
use crate::error::{Error, Result};
use crate::lexer::{Kind, Token};
use crate::{Body, Guard, Instruction, Operand, Type, limits};

/// About what one entry of a branch table costs while it waits to be resolved.
const TABLE_ENTRY_BYTES: u64 = 64;

impl<'a> Parser<'a> {
    /// The caller has bound the parameters, in a scope around the body.
    pub(super) fn body(&mut self, function: usize) -> Result<Body> {
        self.debug.positions.begin_function(function);
        let mut instructions = Vec::new();
        self.block(&mut instructions)?;
        let labels = std::mem::take(&mut self.labels);
        for operand in instructions.iter_mut().flat_map(|instruction| &mut instruction.operands) {
            if let Operand::Label(label_use) = *operand {
                *operand = labels.resolve(label_use)?;
                if let Operand::Labels(table) = operand {
                    self.expand(size_of_val(table.as_slice()) as u64)?;
                }
            }
        }
        Ok(Body {
            registers: std::mem::take(&mut self.scopes.registers),
            variables: std::mem::take(&mut self.scopes.variables),
            instructions,
            ..Body::default()
        })
    }

    fn block(&mut self, instructions: &mut Vec<Instruction>) -> Result<()> {
        self.expect(b'{')?;
        self.scopes.open();
        self.labels.open();
        while !self.eat(b'}') {
            self.statement(instructions)?;
            if self.scopes.registers.len() > limits::REGISTERS {
                return Err(
                    self.error(format!("a function uses more than the limit of {} registers", limits::REGISTERS))
                );
            }
        }
        self.labels.close();
        self.scopes.close();
        Ok(())
    }

    fn statement(&mut self, instructions: &mut Vec<Instruction>) -> Result<()> {
        match self.token.kind {
            Kind::Word => {
                let word = self.advance();
                if self.eat(b':') {
                    return self.label(word, instructions.len() as u32);
                }
                instructions.push(self.instruction(None, word)?);
            }
            Kind::Mark(b'@') => {
                let guard = self.skip().guard()?;
                let opcode = self.token;
                self.expect_kind(Kind::Word, "an instruction")?;
                instructions.push(self.instruction(Some(guard), opcode)?);
            }
            Kind::Mark(b'{') => self.nested(|parser| parser.block(instructions))?,
            Kind::Mark(b';') => self.expect(b';')?,
            Kind::Directive => self.body_directive()?,
            _ => return Err(self.expected("an instruction or `}`")),
        }
        Ok(())
    }

    fn body_directive(&mut self) -> Result<()> {
        match self.token.text {
            ".loc" => self.skip().location(),
            ".reg" => self.skip().registers(),
            ".pragma" => self.skip().pragma(),
            ".file" => self.skip().file(),
            _ => {
                let linkage = self.linkage();
                self.variables(linkage, Level::Function)
            }
        }
    }

    fn registers(&mut self) -> Result<()> {
        let (element, _) = self.element_and_alignment()?;
        self.separated(|parser| {
            let name = parser.name()?;
            if !parser.eat(b'<') {
                let binding = parser.scopes.allocate(element);
                return parser.bind(name, binding);
            }
            let count = parser.unsigned()?;
            if !parser.scopes.bind_range(name, element, count) {
                return Err(parser.redeclared(name));
            }
            parser.expect(b'>')
        })?;
        self.expect(b';')
    }

    fn label(&mut self, name: Token<'a>, position: u32) -> Result<()> {
        let target = match self.token.text {
            ".callprototype" => self.skip().prototype().map(|()| Target::Prototype)?,
            ".calltargets" => self.skip().list(b';', Self::declared_function).map(|_| Target::Prototype)?,
            ".branchtargets" => {
                let first = self.labels.next_use();
                self.skip().list(b';', Self::branch_targets)?;
                Target::Table { first, end: self.labels.next_use() }
            }
            _ => Target::Instruction(position),
        };
        if !self.labels.define(name.text, target) {
            return Err(Error::at(name.line, format!("the label `{}` is defined twice", name.text)));
        }
        Ok(())
    }

    /// One label, or `L<N>` for `L0` onwards.
    fn branch_targets(&mut self) -> Result<()> {
        let line = self.token.line;
        let name = self.name()?;
        if !self.eat(b'<') {
            self.labels.refer(name.into(), line);
            return Ok(());
        }
        let count = self.unsigned()?;
        self.expand(u64::from(count) * (TABLE_ENTRY_BYTES + name.len() as u64))?;
        for number in 0..count {
            self.labels.refer(format!("{name}{number}").into(), line);
        }
        self.expect(b'>')
    }

    fn guard(&mut self) -> Result<Guard> {
        let negated = self.eat(b'!');
        let name = self.token;
        match self.named_operand()? {
            Operand::Register(predicate) if self.scopes.registers[predicate.0 as usize] == Type::Pred => {
                Ok(Guard { predicate, negated })
            }
            _ => Err(Error::at(name.line, format!("the guard `{}` is not a predicate register", name.text))),
        }
    }

    fn instruction(&mut self, guard: Option<Guard>, word: Token<'a>) -> Result<Instruction> {
        let opcode = self.opcode(word.text);
        let context = Context::of(&opcode);
        let operands = self.list(b';', |parser| parser.operand(context))?;
        Ok(Instruction { guard, opcode, operands, location: self.debug.positions.current(), ptx_line: word.line })
    }

    /// Blanks may stand between an opcode's modifiers.
    fn opcode(&mut self, word: &'a str) -> Arc<str> {
        if self.token.kind != Kind::Directive {
            return self.intern(word);
        }
        let mut spelling = word.to_owned();
        while self.token.kind == Kind::Directive {
            spelling += self.advance().text;
        }
        spelling.into()
    }
}
