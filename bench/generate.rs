//! Writes a benchmark input to stdout: `generate SHAPE BYTES`. The same arguments give the same bytes.
//!
//! It needs only `std`, so that the harness can build it with `rustc` alone.

use std::io::{self, Write};

const BASE64: &[u8] = b"+/0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const KINDS: [&str; 6] = ["view", "click", "search", "cart", "buy", "error"];
const SITES: [&str; 4] = ["www.example.com", "shop.example.com", "www.example.org", "example.net"];
const SECTIONS: [&str; 4] = ["catalog/item", "catalog/list", "blog/post", "user/profile"];

/// SplitMix64's finaliser, which never gives two numbers the same result.
fn mix(mut n: u64) -> u64 {
    n = (n ^ n >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    n = (n ^ n >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    n ^ n >> 31
}

struct Generator {
    out: Vec<u8>,
    state: u64,
    /// The size of the whole input, which sets the number of distinct keys.
    bytes: u64,
    /// The record being written, counted from 0.
    number: u64,
}

impl Generator {
    fn record(&mut self, shape: &str) -> io::Result<()> {
        match shape {
            "random" => self.keyed(|this| this.noise(10)),
            "sorted" => self.keyed(|this| this.counter(this.number)),
            "reversed" => self.keyed(|this| this.counter(9_999_999_999 - this.number)),
            "equal" => self.keyed(|this| this.counter(0)),
            "hot" => self.keyed(|this| if this.below(2) == 0 { this.noise(10) } else { this.counter(0) }),
            "prefixed" => self.keyed(|this| {
                this.out.extend(BASE64.iter().cycle().take(200));
                this.noise(10);
            }),
            "tiny" => self.noise(1),
            "huge" => {
                self.keyed(|this| this.noise(10));
                self.noise(999_900);
            }
            "links" => self.url(u32::MAX.into())?,
            "urls" => {
                self.url(self.bytes / 147 + 1)?;
                let hits = self.below(100);
                write!(self.out, "\t{hits}")?;
            }
            "words" => self.sentence('a'),
            "cyrillic" => self.sentence('а'),
            "events" => self.event()?,
            "sales" => self.sale(false)?,
            "quoted" => self.sale(true)?,
            "wide" => self.wide_object()?,
            "reads" => self.sequence_read(),
            "orders" => {
                let (customer, number) = (mix(self.below(self.bytes / 200 + 1)), self.number);
                write!(self.out, "c{:012x}\torder-{number}", customer >> 16)?;
            }
            "customers" => {
                write!(self.out, "c{:012x}\t", mix(self.number) >> 16)?;
                self.noise(10);
            }
            _ => return Err(io::Error::other(format!("no shape is called {shape}"))),
        }
        self.out.push(b'\n');
        self.number += 1;
        Ok(())
    }

    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.state)
    }

    fn below(&mut self, limit: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(limit)) >> 64) as u64
    }

    /// A rank from 1 to `ranks`, about as likely as its reciprocal.
    fn zipf(&mut self, ranks: u64) -> u64 {
        let uniform = self.below(1 << 53) as f64 / (1u64 << 53) as f64;
        (uniform * (ranks as f64).ln()).exp() as u64
    }

    fn noise(&mut self, len: usize) {
        for start in (0..len).step_by(10) {
            let bits = self.next();
            let digits = (0..10.min(len - start)).map(|at| (bits >> (6 * at)) as usize % 64);
            self.out.extend(digits.map(|digit| BASE64[digit]));
        }
    }

    fn counter(&mut self, number: u64) {
        self.out.extend(format!("{number:010}").bytes());
    }

    /// With a key of 10 bytes, the line has 100.
    fn keyed(&mut self, key: impl Fn(&mut Self)) {
        key(self);
        self.out.push(b'\t');
        self.noise(88);
    }

    fn url(&mut self, pages: u64) -> io::Result<()> {
        let page = mix(self.below(pages));
        let (site, section) = (SITES[page as usize % 4], SECTIONS[page as usize / 4 % 4]);
        write!(self.out, "https://{site}/{section}/{}", (page >> 4) % 100_000_000)
    }

    /// Common words are short. The alphabet has 26 letters from `first`.
    fn word(&mut self, rank: u64, first: char) {
        let mut letters = mix(rank);
        for _ in 0..2 + rank.ilog2() as u64 / 3 + (letters >> 61) % 3 {
            let letter = char::from_u32(first as u32 + (letters % 26) as u32).unwrap_or(first);
            self.out.extend(letter.encode_utf8(&mut [0; 4]).bytes());
            letters /= 26;
        }
    }

    fn sentence(&mut self, first_letter: char) {
        for _ in 0..6 + self.below(12) {
            let rank = self.zipf(800_000);
            self.word(rank, first_letter);
            self.out.push(b' ');
        }
        self.out.pop();
    }

    /// User, time, kind, bytes and page.
    fn event(&mut self) -> io::Result<()> {
        let (user, first_letter) = (self.below(self.bytes / 2000 + 1), self.below(2));
        self.word(user + (1 << 16), if first_letter == 0 { 'a' } else { 'A' });
        let (time, kind) = (1_700_000_000 + self.below(30_000_000), KINDS[self.zipf(7) as usize - 1]);
        let bytes = self.zipf(1 << 30);
        write!(self.out, "\t{time}\t{kind}\t{bytes}\t/")?;
        let page = self.zipf(100_000);
        self.word(page, 'a');
        Ok(())
    }

    fn sale(&mut self, quoted: bool) -> io::Result<()> {
        if self.number == 0 {
            return write!(self.out, "id,date,shop,item,amount");
        }
        let (id, month, day) = (self.number, 1 + self.below(12), 1 + self.below(28));
        let (shop, item, cents) = (self.below(5000), self.zipf(100_000), self.below(50_000));
        write!(self.out, "{id},2026-{month:02}-{day:02},")?;
        if quoted {
            let gap = if self.below(20) == 0 { "\n" } else { " " };
            write!(self.out, "\"shop-{shop:04}\",\"item {item},{gap}12\"\" wide\"")?;
        } else {
            write!(self.out, "shop-{shop:04},item-{item}")?;
        }
        write!(self.out, ",{}.{:02}", cents / 100, cents % 100)
    }

    /// Forty fields, of which the jobs read two.
    fn wide_object(&mut self) -> io::Result<()> {
        write!(self.out, "{{\"id\":{}", self.number)?;
        for field in 0..37 {
            let value = self.zipf(1 << 30);
            match field % 3 {
                0 => write!(self.out, ",\"count{field}\":{value}")?,
                1 => write!(self.out, ",\"label{field}\":\"a \\\"{value:x}\\\" b\"")?,
                _ => write!(self.out, ",\"tags{field}\":[{value},null,true]")?,
            }
            if field == 18 {
                let city = self.below(5000);
                write!(self.out, ",\"user\":{{\"active\":true,\"city\":\"city-{city}\"}}")?;
            }
        }
        let bytes = self.below(10_000);
        write!(self.out, ",\"bytes\":{bytes}}}")
    }

    /// The four lines of a FASTQ record.
    fn sequence_read(&mut self) {
        self.out.push(b'@');
        self.noise(20);
        self.out.push(b'\n');
        for bits in [(); 4].map(|()| self.next()) {
            self.out.extend((0..25).map(|at| b"ACGT"[(bits >> (2 * at)) as usize % 4]));
        }
        self.out.extend(b"\n+\n");
        self.noise(100);
    }
}

fn main() -> io::Result<()> {
    let usage = || io::Error::other("usage: generate SHAPE BYTES");
    let mut arguments = std::env::args().skip(1);
    let shape = arguments.next().ok_or_else(usage)?;
    let bytes = arguments.next().and_then(|bytes| bytes.parse().ok()).ok_or_else(usage)?;
    let mut generator = Generator { out: Vec::new(), state: 0, bytes, number: 0 };
    let mut left = bytes as usize;
    while left > 0 {
        while generator.out.len() < left.min(1 << 20) {
            generator.record(&shape)?;
        }
        io::stdout().write_all(&generator.out)?;
        left = left.saturating_sub(generator.out.len());
        generator.out.clear();
    }
    Ok(())
}
