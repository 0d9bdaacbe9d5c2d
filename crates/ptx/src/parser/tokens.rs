//! The steps that every rule of the grammar is made of.

use super::Parser;
use crate::error::{Error, Result};
use crate::lexer::{Kind, Token};
use crate::limits;

/// How much of an unexpected token an error quotes.
const QUOTED_CHARACTERS: usize = 60;

impl<'a> Parser<'a> {
    pub(super) fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next_token())
    }

    /// Consumes a keyword that the caller has matched.
    pub(super) fn skip(&mut self) -> &mut Self {
        self.advance();
        self
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.lexer.clone().next_token()
    }

    pub(super) fn at(&self, mark: u8) -> bool {
        self.token.kind == Kind::Mark(mark)
    }

    pub(super) fn eat(&mut self, mark: u8) -> bool {
        let found = self.at(mark);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn eat_text(&mut self, text: &str) -> bool {
        let found = self.token.text == text;
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(mark)))) }
    }

    pub(super) fn expect_text(&mut self, text: &str) -> Result<()> {
        if self.eat_text(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub(super) fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<&'a str> {
        if self.token.kind == kind { Ok(self.advance().text) } else { Err(self.expected(what)) }
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        self.expect_kind(Kind::Word, "a name")
    }

    /// One or more items with commas between them.
    pub(super) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            items.push(item(self)?);
            if !self.eat(b',') {
                return Ok(items);
            }
        }
    }

    /// Any number of items with commas between them, and the mark that closes the list.
    pub(super) fn list<T>(&mut self, close: u8, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.at(close) { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// Every recursive rule passes through here, which bounds the stack.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == limits::NESTING {
            return Err(self.error(format!("nesting is deeper than the limit of {}", limits::NESTING)));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    #[cold]
    pub(super) fn error(&self, cause: impl Into<String>) -> Error {
        Error::at(self.token.line, cause)
    }

    #[cold]
    pub(super) fn expected(&self, what: &str) -> Error {
        let found = match self.token.kind {
            Kind::End => "the end of the text".into(),
            Kind::Unclosed => format!("a `{}` that is never closed", self.token.text),
            Kind::Mark(_) => format!("`{}`", self.token.text.escape_debug()),
            _ => format!("`{:.QUOTED_CHARACTERS$}`", self.token.text),
        };
        self.error(format!("expected {what}, found {found}"))
    }
}
