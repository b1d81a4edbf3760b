//! One figure of a group's partial state, in 16 bytes.
//!
//! The low byte says what the rest is: nothing, an exact decimal with so many places, a short
//! text, or the number of a larger value on the [`Heap`].

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::{BigInt, Sign};

use crate::format::cursor::{Cursor, push_text};
use crate::format::{Damaged, vint};
use crate::key::Number;
use crate::scan;

/// Any number of this many digits fits in the 120 bits above the tag.
const MAX_DIGITS: usize = 35;

const EMPTY: u8 = 0;
/// Plus the places after the point, up to [`MAX_DIGITS`].
const NUMBER: u8 = 1;
/// Plus the length, up to 15.
const TEXT: u8 = 0x80;
const HEAP: u8 = 0xff;
/// In stored state only: a number too large for a vlong follows.
const LARGE: u8 = 0x7f;

/// See the module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell(pub i128);

impl Cell {
    pub const EMPTY: Self = Self(0);

    /// `mantissa` with `scale` of its digits, at most 35, after the point.
    #[inline(always)]
    pub const fn small(mantissa: i64, scale: u8) -> Self {
        Self((mantissa as i128) << 8 | (NUMBER + scale) as i128)
    }

    /// The mantissa and the scale, if this is a number that is not on the heap.
    #[inline(always)]
    pub fn decimal(self) -> Option<(i128, u8)> {
        let scale = self.tag().wrapping_sub(NUMBER);
        (usize::from(scale) <= MAX_DIGITS).then_some((self.0 >> 8, scale))
    }

    #[inline(always)]
    fn tag(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    fn from_decimal(mantissa: i128, scale: u8) -> Option<Self> {
        (mantissa << 8 >> 8 == mantissa).then_some(Self(mantissa << 8 | i128::from(NUMBER + scale)))
    }
}

/// Both mantissas at the greater of the scales, if that is sure not to overflow.
#[inline(always)]
fn aligned(a: Cell, b: Cell) -> Option<(i128, i128, u8)> {
    let ((a, a_scale), (b, b_scale)) = (a.decimal()?, b.decimal()?);
    let raise = |mantissa: i128, places: u8| {
        Some(
            i128::from(i64::try_from(mantissa).ok()?)
                * i128::from(10_i64.checked_pow(places.into())?),
        )
    };
    match a_scale.cmp(&b_scale) {
        Ordering::Equal => Some((a, b, a_scale)),
        Ordering::Greater => Some((a, raise(b, a_scale - b_scale)?, a_scale)),
        Ordering::Less => Some((raise(a, b_scale - a_scale)?, b, b_scale)),
    }
}

enum Large {
    Number(BigDecimal),
    Text(Vec<u8>),
}

impl Large {
    fn bytes(&self) -> usize {
        const OVERHEAD: usize = 96;
        OVERHEAD
            + match self {
                Self::Number(number) => number.as_bigint_and_scale().0.bits() as usize / 8,
                Self::Text(text) => text.len(),
            }
    }
}

/// The values that do not fit in their cells. Each has one cell, and methods that take a cell by
/// value use it up.
#[derive(Default)]
pub struct Heap {
    values: Vec<Option<Large>>,
    free: Vec<usize>,
    bytes: usize,
}

impl Heap {
    /// About the memory in use.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// A cell that holds `number`, with the places that it was written with.
    pub fn number(&mut self, number: Number) -> Cell {
        let scale = number.fraction.len() as i64 - number.exponent;
        if number.exponent == 0 && number.whole.len() + number.fraction.len() <= MAX_DIGITS {
            let magnitude = number.digits().fold(0, |value, digit| 10 * value + i128::from(digit));
            let mantissa = if number.negative { -magnitude } else { magnitude };
            return Cell(mantissa << 8 | i128::from(NUMBER + scale as u8));
        }
        let sign = if number.negative { Sign::Minus } else { Sign::Plus };
        let mantissa = BigInt::from_radix_be(sign, &number.digits().collect::<Vec<_>>(), 10);
        self.big(BigDecimal::new(mantissa.unwrap_or_default(), scale).with_scale(scale.max(0)))
    }

    /// A cell that holds `text`.
    #[inline]
    pub fn text(&mut self, text: &[u8]) -> Cell {
        if text.len() > 15 {
            return self.put(Large::Text(text.to_vec()));
        }
        Cell((scan::word(text) << 8) as i128 | i128::from(TEXT + text.len() as u8))
    }

    /// The exact sum, with as many places as either has.
    #[inline(always)]
    pub fn add(&mut self, a: Cell, b: Cell) -> Cell {
        // With equal tags the mantissas add where they stand.
        match a.0.checked_add(b.0 & !0xff) {
            Some(sum) if a.tag() == b.tag() && a.tag() != HEAP => Cell(sum),
            _ if a == Cell::EMPTY => b,
            _ => self.add_unlike(a, b),
        }
    }

    /// `b` if it compares with `a` as `wanted`, or if `a` is empty. Otherwise `a`.
    #[inline(always)]
    pub fn extreme(&mut self, a: Cell, b: Cell, wanted: Ordering) -> Cell {
        if a.tag() == b.tag() && a.tag() != HEAP {
            return select_unpredictable(b.0.cmp(&a.0) == wanted, b, a);
        }
        self.extreme_of_unlike(a, b, wanted)
    }

    #[inline(never)]
    fn extreme_of_unlike(&mut self, a: Cell, b: Cell, wanted: Ordering) -> Cell {
        if let Some((a_value, b_value, _)) = aligned(a, b) {
            return if b_value.cmp(&a_value) == wanted { b } else { a };
        }
        if a == Cell::EMPTY || b == Cell::EMPTY {
            return Cell(a.0 | b.0);
        }
        let (a, b) = (self.take_number(a), self.take_number(b));
        self.big(if b.cmp(&a) == wanted { b } else { a })
    }

    /// `a`, unless it is empty.
    #[inline]
    pub fn first(&mut self, a: Cell, b: Cell) -> Cell {
        if a == Cell::EMPTY {
            return b;
        }
        self.take(b);
        a
    }

    /// The number in a cell; 0 for any other cell.
    pub fn take_number(&mut self, cell: Cell) -> BigDecimal {
        match (cell.decimal(), self.take(cell)) {
            (Some((mantissa, scale)), _) => BigDecimal::new(mantissa.into(), scale.into()),
            (_, Some(Large::Number(number))) => number,
            _ => BigDecimal::default(),
        }
    }

    /// Appends the text in a cell, and returns whether it held one.
    #[inline]
    pub fn take_text(&mut self, cell: Cell, out: &mut Vec<u8>) -> bool {
        match cell.tag() {
            HEAP if self.holds_text(cell) => {
                if let Some(Large::Text(text)) = self.take(cell) {
                    out.extend_from_slice(&text);
                }
            }
            tag @ TEXT..HEAP => {
                out.extend_from_slice(&cell.0.to_le_bytes()[1..][..usize::from(tag - TEXT)])
            }
            _ => return false,
        }
        true
    }

    /// Appends the stored form of a cell: a tag, and a vlong or a `Text`.
    #[inline]
    pub fn store(&mut self, cell: Cell, out: &mut Vec<u8>) {
        if let Some(Ok(mantissa)) = cell.decimal().map(|(mantissa, _)| i64::try_from(mantissa)) {
            out.push(cell.tag());
            return vint::push(out, mantissa);
        }
        if cell == Cell::EMPTY {
            return out.push(EMPTY);
        }
        let mut text = Vec::new();
        if self.take_text(cell, &mut text) {
            out.push(TEXT);
        } else {
            out.push(LARGE);
            text = self.take_number(cell).to_plain_string().into_bytes();
        }
        push_text(out, &text);
    }

    /// Takes the stored form of a cell off the front of `state`.
    #[inline]
    pub fn load(&mut self, state: &mut &[u8]) -> Result<Cell, Damaged> {
        let cell = state.split_off_first().and_then(|&tag| match tag {
            EMPTY => Some(Cell::EMPTY),
            TEXT | LARGE => {
                let mut cursor = Cursor::new(state);
                let text = cursor.text().ok()?;
                *state = &state[cursor.offset()..];
                if tag == TEXT {
                    Some(self.text(text))
                } else {
                    Some(self.number(Number::parse(text)?))
                }
            }
            _ if usize::from(tag - NUMBER) <= MAX_DIGITS => {
                Some(Cell::small(vint::take(state)?, tag - NUMBER))
            }
            _ => None,
        });
        cell.ok_or_else(|| Damaged("a record is not the state of these aggregates".into()))
    }

    #[inline(never)]
    fn add_unlike(&mut self, a: Cell, b: Cell) -> Cell {
        let sum =
            aligned(a, b).and_then(|(a, b, scale)| Cell::from_decimal(a.checked_add(b)?, scale));
        if let Some(sum) = sum.or((b == Cell::EMPTY).then_some(a)) {
            return sum;
        }
        let (a, b) = (self.take_number(a), self.take_number(b));
        let scale = a.fractional_digit_count().max(b.fractional_digit_count());
        self.big((a + b).with_scale(scale))
    }

    fn big(&mut self, number: BigDecimal) -> Cell {
        let (mantissa, scale) = number.as_bigint_and_scale();
        let small = i128::try_from(&*mantissa).ok().filter(|_| scale <= MAX_DIGITS as i64);
        let small = small.and_then(|mantissa| Cell::from_decimal(mantissa, scale as u8));
        small.unwrap_or_else(|| self.put(Large::Number(number)))
    }

    fn put(&mut self, value: Large) -> Cell {
        let index = self.free.pop().unwrap_or_else(|| {
            self.values.push(None);
            self.values.len() - 1
        });
        self.bytes += value.bytes();
        self.values[index] = Some(value);
        Cell((index as i128) << 8 | i128::from(HEAP))
    }

    fn holds_text(&self, cell: Cell) -> bool {
        matches!(self.values[(cell.0 >> 8) as usize], Some(Large::Text(_)))
    }

    #[inline]
    fn take(&mut self, cell: Cell) -> Option<Large> {
        let index = (cell.tag() == HEAP).then_some((cell.0 >> 8) as usize)?;
        let value = self.values[index].take()?;
        self.free.push(index);
        self.bytes -= value.bytes();
        Some(value)
    }
}
