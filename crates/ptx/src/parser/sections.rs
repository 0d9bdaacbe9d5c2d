//! The debugging directives: <https://docs.nvidia.com/cuda/parallel-thread-execution/#debugging-directives>.

use super::Parser;
use crate::debug::{Inlining, Position, Section};
use crate::error::Result;
use crate::lexer::{Kind, unquote};

impl<'a> Parser<'a> {
    pub(super) fn file(&mut self) -> Result<()> {
        let number = self.unsigned()?;
        let mut path = unquote(self.expect_kind(Kind::String, "a file name")?);
        // clang may give the folder first.
        if self.token.kind == Kind::String {
            path = std::path::Path::new(&path).join(unquote(self.advance().text)).to_string_lossy().into_owned();
        }
        // A time stamp and a size.
        while self.eat(b',') {
            self.integer()?;
        }
        self.debug.positions.add_file(number, path);
        Ok(())
    }

    pub(super) fn location(&mut self) -> Result<()> {
        let ptx_line = self.token.line;
        let position = self.position()?;
        let mut inlining = None;
        if self.eat(b',') {
            self.expect_text("function_name")?;
            let function = (self.section_label()?, self.offset()?);
            self.expect(b',')?;
            self.expect_text("inlined_at")?;
            inlining = Some(Inlining { function, call: self.position()? });
        }
        self.debug.positions.move_to(position, inlining, ptx_line);
        Ok(())
    }

    fn position(&mut self) -> Result<Position> {
        Ok(Position { file: self.unsigned()?, line: self.unsigned()?, column: self.unsigned()? })
    }

    /// A label, a variable or a section.
    fn section_label(&mut self) -> Result<&'a str> {
        if self.token.kind == Kind::Directive { Ok(self.advance().text) } else { self.name() }
    }

    pub(super) fn section(&mut self) -> Result<()> {
        let name = self.expect_kind(Kind::Directive, "a section's name")?;
        self.expect(b'{')?;
        let mut section = self.debug.sections.remove(name).unwrap_or_default();
        while !self.eat(b'}') {
            let width = match self.token.text {
                ".b8" => 1,
                ".b16" => 2,
                ".b32" => 4,
                ".b64" => 8,
                _ => {
                    section.define(self.expect_kind(Kind::Word, "data, a label or `}`")?);
                    self.expect(b':')?;
                    continue;
                }
            };
            self.skip().separated(|parser| parser.datum(&mut section, width))?;
        }
        self.debug.sections.insert(name, section);
        Ok(())
    }

    fn datum(&mut self, section: &mut Section<'a>, width: usize) -> Result<()> {
        if !matches!(self.token.kind, Kind::Word | Kind::Directive) {
            section.push(self.integer()?, width);
            return Ok(());
        }
        let label = self.section_label()?;
        if self.at(b'-') && self.peek().kind == Kind::Word {
            let start = self.skip().name()?;
            section.push_reference(label, Some(start), 0, width);
        } else {
            section.push_reference(label, None, self.offset()?, width);
        }
        Ok(())
    }
}
