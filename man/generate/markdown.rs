//! A page of `docs/` as a man page. A table becomes a list, which fits any terminal.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::page::{Page, bold, escape};

pub fn page(mut page: Page, markdown: &str) -> Page {
    // The text since the last block ended, as it was written and as roff.
    let (mut plain, mut roff) = (String::new(), String::new());
    let (mut header, mut row) = (Vec::new(), Vec::new());
    let (mut number, mut in_item) = (None, false);
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Text(text) => (plain, roff) = (plain + &text, roff + &escape(&text)),
            Event::Code(text) => (plain, roff) = (plain + &text, roff + &bold(&text)),
            Event::SoftBreak | Event::HardBreak => roff += " ",
            Event::Start(Tag::Emphasis) => roff += r"\fI",
            Event::Start(Tag::Strong) => roff += r"\fB",
            Event::End(TagEnd::Emphasis | TagEnd::Strong) => roff += r"\fR",
            Event::End(TagEnd::Link) => {}
            Event::Start(Tag::List(first)) => number = first,
            Event::Start(Tag::Item) => {
                page.request(
                    &number.map_or(r"IP \(bu 2".into(), |number| format!("IP {number}. 4")),
                );
                (number, in_item) = (number.map(|number| number + 1), true);
            }
            Event::Start(Tag::Paragraph) if !in_item => page.request("PP"),
            Event::End(end) => {
                let (plain, roff) = (std::mem::take(&mut plain), std::mem::take(&mut roff));
                match end {
                    TagEnd::Heading(HeadingLevel::H1) => page.heading("description"),
                    TagEnd::Heading(HeadingLevel::H2) => page.heading(&plain),
                    TagEnd::Heading(_) => page.subheading(&plain),
                    TagEnd::CodeBlock => page.code(plain.lines()),
                    TagEnd::TableCell => row.push(roff),
                    TagEnd::TableHead => header = std::mem::take(&mut row),
                    TagEnd::TableRow => table_row(&mut page, &header, &std::mem::take(&mut row)),
                    _ => page.text(&roff),
                }
                in_item &= end != TagEnd::Item;
            }
            _ => {}
        }
    }
    page
}

fn table_row(page: &mut Page, header: &[String], row: &[String]) {
    page.tag(&row[0]);
    let cells = header.iter().zip(row).skip(1).filter(|(_, cell)| !cell.is_empty());
    for (place, (title, cell)) in cells.enumerate() {
        if place > 0 {
            page.request("br");
        }
        page.text(&if header.len() > 2 { format!("{title}: {cell}") } else { cell.clone() });
    }
}
