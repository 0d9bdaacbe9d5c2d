//! Pointers that C callers pass. Only a caller can make one, and it promises what the API's manual demands: a pointer
//! is null or valid, for as many elements as the call says.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use warpcheck_runtime::{Error, Result, require};

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// Where an argument is.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// For a pointer that brings an argument and takes a result.
    pub fn as_argument(self) -> In<T> {
        In(self.0)
    }

    /// The next element. A null pointer stays null.
    pub fn following(self) -> Self {
        Self(self.0.wrapping_add((!self.is_null()).into()))
    }

    pub fn cast<U>(self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn set(&self, value: T) -> Result<()> {
        self.set_at(0, value)
    }

    /// For a result that the caller may decline.
    pub fn set_if_wanted(&self, value: T) -> Result<()> {
        if self.is_null() { Ok(()) } else { self.set(value) }
    }

    pub fn set_at(&self, index: usize, value: T) -> Result<()> {
        require(!self.is_null(), || "the pointer for a result is null")?;
        // SAFETY: the caller's promise.
        unsafe { self.0.add(index).write_unaligned(value) };
        Ok(())
    }

    pub fn set_all(&self, values: impl IntoIterator<Item = T>) -> Result<()> {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.set_at(index, value))
    }
}

impl Out<u8> {
    /// Writes as much of the text as fits `room` bytes with a zero after it.
    pub fn set_text(&self, text: &str, room: usize) -> Result<()> {
        require(room > 0, || "there is no room for the text")?;
        self.set_all(text.bytes().take(room - 1).chain([0]))
    }
}

impl<T: Copy> In<T> {
    pub fn null() -> Self {
        Self(std::ptr::null())
    }

    /// For a structure that is given to the caller, and must not be read here.
    pub fn lend(elements: &[T]) -> Self {
        Self(elements.as_ptr())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Result<T> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Result<T> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.non_null()?.add(index).read_unaligned() })
    }

    pub fn list(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.at(index)).collect()
    }

    /// For a pointer whose type another argument decides.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    fn non_null(self) -> Result<*const T> {
        if self.is_null() { Err(Error::invalid_value("a pointer to an argument is null")) } else { Ok(self.0) }
    }
}

impl In<u8> {
    /// They last as long as the caller keeps them: at least until the call returns.
    pub fn bytes<'a>(self, len: usize) -> Result<&'a [u8]> {
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(self.non_null()?, len) })
    }
}

impl In<c_char> {
    pub fn text(&self) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(self.until_zero()?))
    }

    /// As with [`In::bytes`], they last until the call returns.
    pub fn until_zero<'a>(self) -> Result<&'a [u8]> {
        // SAFETY: the caller's promise.
        Ok(unsafe { CStr::from_ptr(self.non_null()?) }.to_bytes())
    }
}
