//! Reads the MessagePack that rmp-serde writes, for events and for the state.
//!
//! rmp-serde's own reader lets every type come from every kind of value. For this many types that is 4 MB of code,
//! which never runs. Here a struct is read from a map or from an array, and never from both.

use serde::de::value::SeqDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Expected, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

const MAX_DEPTH: u16 = 256;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(Box<str>);

type Result<T> = std::result::Result<T, Malformed>;

/// Reads what `rmp_serde::to_vec_named` wrote.
pub fn named<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T> {
    T::deserialize(&mut Reader::<true>(Tokens { rest: bytes, depth: 0 }))
}

/// Reads what `rmp_serde::to_vec` wrote.
pub fn positional<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T> {
    T::deserialize(&mut Reader::<false>(Tokens { rest: bytes, depth: 0 }))
}

impl de::Error for Malformed {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self(message.to_string().into())
    }
}

#[cold]
fn malformed(message: &str) -> Malformed {
    Malformed(message.into())
}

#[cold]
fn not(expected: &dyn Expected) -> Malformed {
    Malformed(format!("expected {expected}").into())
}

/// A whole value, or the number of entries that follow.
enum Token<'de> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(&'de str),
    Bytes(&'de [u8]),
    Extension(i8, &'de [u8]),
    Array(usize),
    Map(usize),
}

const NIL: u8 = 0xc0;

struct Tokens<'de> {
    rest: &'de [u8],
    depth: u16,
}

impl<'de> Tokens<'de> {
    fn take(&mut self, count: usize) -> Result<&'de [u8]> {
        self.rest.split_off(..count).ok_or_else(|| malformed("it ends too soon"))
    }

    fn number(&mut self, bytes: usize) -> Result<u64> {
        Ok(self.take(bytes)?.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    fn length(&mut self, bytes: usize) -> Result<usize> {
        self.number(bytes).map(|length| length as usize)
    }

    /// Markers that differ only in width stand in a row, and each doubles the one before.
    fn token(&mut self) -> Result<Token<'de>> {
        let marker = self.take(1)?[0];
        let width = |narrowest: u8| 1_usize << (marker - narrowest);
        Ok(match marker {
            0x00..=0x7f => Token::Unsigned(marker.into()),
            0x80..=0x8f => Token::Map((marker & 0x0f).into()),
            0x90..=0x9f => Token::Array((marker & 0x0f).into()),
            0xa0..=0xbf => self.text((marker & 0x1f).into())?,
            NIL => Token::Nil,
            0xc1 => return Err(malformed("it has a reserved marker")),
            0xc2..=0xc3 => Token::Bool(marker == 0xc3),
            0xc4..=0xc6 => Token::Bytes(self.length(width(0xc4)).and_then(|length| self.take(length))?),
            0xc7..=0xc9 => self.length(width(0xc7)).and_then(|length| self.extension(length))?,
            0xca => Token::Float(f32::from_bits(self.number(4)? as u32).into()),
            0xcb => Token::Float(f64::from_bits(self.number(8)?)),
            0xcc..=0xcf => Token::Unsigned(self.number(width(0xcc))?),
            0xd0..=0xd3 => {
                let unused_bits = 64 - 8 * width(0xd0);
                Token::Signed((self.number(width(0xd0))? << unused_bits).cast_signed() >> unused_bits)
            }
            0xd4..=0xd8 => self.extension(width(0xd4))?,
            0xd9..=0xdb => self.length(width(0xd9)).and_then(|length| self.text(length))?,
            0xdc..=0xdd => Token::Array(self.length(2 * width(0xdc))?),
            0xde..=0xdf => Token::Map(self.length(2 * width(0xde))?),
            0xe0..=0xff => Token::Signed(marker.cast_signed().into()),
        })
    }

    fn text(&mut self, length: usize) -> Result<Token<'de>> {
        str::from_utf8(self.take(length)?).map(Token::Text).map_err(|_| malformed("a text is not UTF-8"))
    }

    fn extension(&mut self, length: usize) -> Result<Token<'de>> {
        Ok(Token::Extension(self.take(1)?[0].cast_signed(), self.take(length)?))
    }

    // These are not generic, so that each type has only a call to them.

    #[inline(never)]
    fn name(&mut self, expected: &dyn Expected) -> Result<&'de str> {
        if let Token::Text(name) = self.token()? { Ok(name) } else { Err(not(expected)) }
    }

    #[inline(never)]
    fn enter_array(&mut self, expected: &dyn Expected) -> Result<usize> {
        if let Token::Array(count) = self.token()? { self.enter(count) } else { Err(not(expected)) }
    }

    /// A struct that has gained its first fields was an empty array.
    #[inline(never)]
    fn enter_map(&mut self, expected: &dyn Expected) -> Result<usize> {
        match self.token()? {
            Token::Map(count) | Token::Array(count @ 0) => self.enter(count),
            _ => Err(not(expected)),
        }
    }

    /// A variant is its name, or a map from its name to its fields. True for the second.
    #[inline(never)]
    fn enter_variant(&mut self) -> Result<bool> {
        self.enter(1)?;
        Ok(self.skip(0x81))
    }

    fn skip(&mut self, marker: u8) -> bool {
        let Some(rest) = self.rest.strip_prefix(&[marker]) else { return false };
        self.rest = rest;
        true
    }

    fn enter(&mut self, count: usize) -> Result<usize> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(malformed("it is nested too deeply")) } else { Ok(count) }
    }
}

/// With `NAMED`, a struct is a map from the names of its fields. Otherwise it is an array.
struct Reader<'de, const NAMED: bool>(Tokens<'de>);

impl<'de, const NAMED: bool> Deserializer<'de> for &mut Reader<'de, NAMED> {
    type Error = Malformed;

    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline(never)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.token()? {
            Token::Nil => visitor.visit_unit(),
            Token::Bool(value) => visitor.visit_bool(value),
            Token::Unsigned(value) => visitor.visit_u64(value),
            Token::Signed(value) => visitor.visit_i64(value),
            Token::Float(value) => visitor.visit_f64(value),
            Token::Text(text) => visitor.visit_borrowed_str(text),
            Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Token::Extension(tag, data) => visitor.visit_newtype_struct(Part::both(tag, data)),
            Token::Array(count) => Entries { left: self.0.enter(count)?, reader: self }.visit_seq(visitor),
            Token::Map(count) => Entries { left: self.0.enter(count)?, reader: self }.visit_map(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 char str string bytes byte_buf unit ignored_any
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.skip(NIL) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let name = self.0.name(&visitor)?;
        visitor.visit_borrowed_str(name)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        Entries { left: self.0.enter_array(&visitor)?, reader: self }.visit_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        Entries { left: self.0.enter_map(&visitor)?, reader: self }.visit_map(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        if NAMED { self.deserialize_map(visitor) } else { self.deserialize_seq(visitor) }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        if let Token::Nil | Token::Array(0) = self.0.token()? { visitor.visit_unit() } else { Err(not(&visitor)) }
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value> {
        if name != rmp_serde::MSGPACK_EXT_STRUCT_NAME {
            return visitor.visit_newtype_struct(self);
        }
        let Token::Extension(tag, data) = self.0.token()? else { return Err(not(&"a reference")) };
        visitor.visit_newtype_struct(Part::both(tag, data))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        let has_fields = self.0.enter_variant()?;
        let value = visitor.visit_enum(Variant { reader: &mut *self, has_fields });
        self.0.depth -= 1;
        value
    }
}

/// What is left of an array or a map.
struct Entries<'a, 'de, const NAMED: bool> {
    left: usize,
    reader: &'a mut Reader<'de, NAMED>,
}

impl<'de, const NAMED: bool> Entries<'_, 'de, NAMED> {
    fn visit_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(&mut self).and_then(|value| self.leave().map(|()| value))
    }

    fn visit_map<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(&mut self).and_then(|value| self.leave().map(|()| value))
    }

    fn leave(self) -> Result<()> {
        self.reader.0.depth -= 1;
        if self.left == 0 { Ok(()) } else { Err(malformed("it has more entries than its type")) }
    }
}

impl<'de, const NAMED: bool> de::SeqAccess<'de> for Entries<'_, 'de, NAMED> {
    type Error = Malformed;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.reader).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left.min(self.reader.0.rest.len()))
    }
}

impl<'de, const NAMED: bool> de::MapAccess<'de> for Entries<'_, 'de, NAMED> {
    type Error = Malformed;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(&mut *self.reader)
    }
}

struct Variant<'a, 'de, const NAMED: bool> {
    reader: &'a mut Reader<'de, NAMED>,
    has_fields: bool,
}

impl<'a, 'de, const NAMED: bool> Variant<'a, 'de, NAMED> {
    fn fields(self) -> Result<&'a mut Reader<'de, NAMED>> {
        if self.has_fields { Ok(self.reader) } else { Err(malformed("a variant lacks its fields")) }
    }
}

impl<'de, const NAMED: bool> de::EnumAccess<'de> for Variant<'_, 'de, NAMED> {
    type Error = Malformed;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self)> {
        Ok((seed.deserialize(&mut *self.reader)?, self))
    }
}

impl<'de, const NAMED: bool> de::VariantAccess<'de> for Variant<'_, 'de, NAMED> {
    type Error = Malformed;

    fn unit_variant(self) -> Result<()> {
        if !self.has_fields || self.reader.0.skip(NIL) { Ok(()) } else { Err(not(&"a variant with no fields")) }
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self.fields()?)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.fields()?.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.fields()?.deserialize_struct("", names, visitor)
    }
}

/// An extension value is read as a pair.
enum Part<'de> {
    Tag(i8),
    Data(&'de [u8]),
}

impl<'de> Part<'de> {
    fn both(tag: i8, data: &'de [u8]) -> impl Deserializer<'de, Error = Malformed> {
        SeqDeserializer::new([Self::Tag(tag), Self::Data(data)].into_iter())
    }
}

impl<'de> IntoDeserializer<'de, Malformed> for Part<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Part<'de> {
    type Error = Malformed;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Tag(tag) => visitor.visit_i8(tag),
            Self::Data(data) => visitor.visit_borrowed_bytes(data),
        }
    }

    forward_to_deserialize_any! {
        bool u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 char str string bytes byte_buf unit ignored_any
        option identifier seq map struct tuple tuple_struct unit_struct newtype_struct enum
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use jar_hash::Hash;
    use serde::de::IgnoredAny;
    use serde::{Deserialize, Serialize};
    use serde_bytes::ByteBuf;

    use super::{named, positional};
    use crate::{BranchName, SessionPoint, Text, TreeId};

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Unit;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Bare,
        Wrapped(Option<Box<Shape>>),
        Pair(bool, Unit),
        Fields { narrow: f32, wide: f64 },
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Sample {
        signed: Vec<i64>,
        unsigned: BTreeMap<u64, char>,
        text: String,
        bytes: ByteBuf,
        shapes: Vec<Shape>,
        references: (BranchName, TreeId, SessionPoint),
    }

    /// `length` chooses the markers of its texts, bytes, arrays, maps and extension values.
    fn sample(length: usize) -> Sample {
        let (hash, text) = (Hash::of(b"x"), "x".repeat(length));
        let powers = || (0..64).map(|power| 1_u64 << power).flat_map(|power| [power, power - 1, !power, !power + 1]);
        let nested = Shape::Wrapped(Some(Box::new(Shape::Fields { narrow: 0.1, wide: -0.1 })));
        let point = SessionPoint { session: text.clone(), seq: 7, hash };
        Sample {
            signed: powers().map(u64::cast_signed).cycle().take(length).collect(),
            unsigned: powers().chain(0..).take(2 * length).map(|number| (number, 'é')).collect(),
            bytes: ByteBuf::from(text.clone()),
            text,
            shapes: vec![Shape::Bare, Shape::Wrapped(None), Shape::Pair(true, Unit), nested],
            references: (BranchName::Stored(Text { hash, bytes: 1 }), TreeId(hash), point),
        }
    }

    #[test]
    fn values_of_every_kind_and_width_are_read_as_they_were_written() {
        for value in [0, 15, 16, 32, 256, 1 << 16].map(sample) {
            let with_names = rmp_serde::to_vec_named(&value).unwrap();
            assert_eq!(named::<Sample>(&with_names).unwrap(), value);
            assert_eq!(positional::<Sample>(&rmp_serde::to_vec(&value).unwrap()).unwrap(), value);
            named::<IgnoredAny>(&with_names).unwrap();
        }
    }

    #[test]
    fn what_is_cut_off_is_refused_and_what_is_changed_is_never_misread() {
        let whole = rmp_serde::to_vec_named(&sample(3)).unwrap();
        for at in 0..whole.len() {
            assert!(named::<Sample>(&whole[..at]).is_err(), "cut at {at}");
            for marker in [0x00, 0x81, 0x92, 0xa1].into_iter().chain(0xc0..=0xe0) {
                let changed = [&whole[..at], &[marker], &whole[at + 1..]].concat();
                if let Ok(read) = named::<Sample>(&changed) {
                    let theirs = rmp_serde::from_slice::<Sample>(&changed).unwrap();
                    assert_eq!(format!("{read:?}"), format!("{theirs:?}"), "{marker:x} at {at}");
                }
            }
        }
    }

    #[test]
    fn spare_entries_and_deep_nesting_are_refused() {
        assert!(positional::<(u8, u8)>(&[0x93, 1, 2, 3]).is_err());
        assert!(named::<IgnoredAny>(&[0x91; 100_000]).is_err());
        assert!(named::<Shape>(&b"\x81\xa7Wrapped".repeat(100_000)).is_err());
    }
}
