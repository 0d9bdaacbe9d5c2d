//! Initial values: <https://docs.nvidia.com/cuda/parallel-thread-execution/#initializers>.

use super::Parser;
use super::expression::Constant;
use super::scopes::Element;
use crate::error::Result;
use crate::lexer::Kind;
use crate::{Operand, Relocation, Symbol, Type, Variable};

impl Parser<'_> {
    /// Fills in the variable's value, and its first dimension if that was unstated.
    pub(super) fn initializer(
        &mut self,
        variable: &mut Variable,
        element: Element,
        dimensions: &mut [u64],
    ) -> Result<()> {
        let mut shape = dimensions.to_vec();
        shape.extend((element.length > 1).then_some(u64::from(element.length)));
        if shape.iter().skip(1).any(|&length| length == 0) {
            return Err(self.error("only the first dimension of an array may be left out"));
        }
        let count = self.initial_part(variable, &shape, 0)?;
        if let [first @ 0, ..] = dimensions {
            *first = count;
        }
        Ok(())
    }

    /// Reads a scalar or a braced array of this shape, and gives the number of its items.
    fn initial_part(&mut self, variable: &mut Variable, shape: &[u64], offset: u64) -> Result<u64> {
        let Some((&length, inner)) = shape.split_first() else {
            return self.initial_scalar(variable, offset).map(|()| 1);
        };
        let stride = inner.iter().product::<u64>() * u64::from(variable.element.bytes());
        let mut count = 0u64;
        self.expect(b'{')?;
        self.list(b'}', |parser| {
            if count == length && length != 0 {
                return Err(parser.error(format!("`{}` has more initial values than elements", variable.name)));
            }
            let offset = offset.saturating_add(count.saturating_mul(stride));
            count += 1;
            parser.initial_part(variable, inner, offset).map(drop)
        })?;
        Ok(count)
    }

    fn initial_scalar(&mut self, variable: &mut Variable, offset: u64) -> Result<()> {
        let size = variable.element.bytes() as usize;
        let mut relocate = |(symbol, addend), first_byte, size| {
            variable.relocations.push(Relocation { offset, size, first_byte, symbol, addend });
            Constant::Unsigned(0)
        };
        let value = if self.at_address() {
            if !matches!(size, 4 | 8) {
                return Err(self.error("an address needs an element of 32 or 64 bits"));
            }
            relocate(self.initial_address()?, 0, size as u8)
        } else {
            let first = self.unary()?;
            if self.eat(b'(') {
                let byte = self.masked_byte(first)?;
                let value = match self.at_address() {
                    true => relocate(self.initial_address()?, byte, 1),
                    false => Constant::Signed(self.integer()? >> (8 * byte) & 0xff),
                };
                self.expect(b')')?;
                value
            } else {
                self.constant_after(first)?
            }
        };
        let bits = bits(value, variable.element).ok_or_else(|| {
            self.error(format!("this constant cannot initialise an element of type `.{}`", variable.element.name()))
        })?;
        self.expand(offset - variable.initial_bytes.len() as u64)?;
        variable.initial_bytes.resize(offset as usize, 0);
        variable.initial_bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
        Ok(())
    }

    fn at_address(&self) -> bool {
        self.token.kind == Kind::Word && self.token.text != "WARP_SZ"
    }

    fn masked_byte(&self, mask: Constant) -> Result<u8> {
        (0..8)
            .find(|byte| mask.integer() == Some(0xff << (8 * byte)))
            .ok_or_else(|| self.error("a mask must select exactly one byte"))
    }

    fn initial_address(&mut self) -> Result<(Symbol, i64)> {
        let is_generic = self.token.text == "generic" && self.peek().kind == Kind::Mark(b'(');
        if is_generic {
            self.skip().advance();
        }
        let Operand::Symbol(symbol @ (Symbol::Variable(_) | Symbol::Function(_)), inner) = self.named_operand()? else {
            return Err(self.error("an initial value may only name a module's variable or function"));
        };
        if is_generic {
            self.expect(b')')?;
        }
        Ok((symbol, inner.wrapping_add(self.offset()?)))
    }
}

fn bits(value: Constant, element: Type) -> Option<u128> {
    Some(match (element, value) {
        (Type::F32 | Type::B32, Constant::Single(bits)) => bits.into(),
        (Type::F32, _) | (Type::B32, Constant::Double(_)) => (value.real() as f32).to_bits().into(),
        (Type::F64, _) | (Type::B64, Constant::Double(_)) => value.real().to_bits().into(),
        (Type::F16 | Type::F16x2 | Type::Pred, _) => return None,
        (_, Constant::Signed(value)) => value as u128,
        (_, Constant::Unsigned(value)) => value.into(),
        _ => return None,
    })
}
