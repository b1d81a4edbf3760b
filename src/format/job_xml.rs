//! Hadoop's configuration files: `job.xml`, `*-site.xml`, and whatever `-conf` names.

use std::borrow::Cow;
use std::fmt::Write;

use regex::{Captures, Regex};
use roxmltree::{Document, Node};

use super::Damaged;

/// While a file is parsed, control character N is this private-use character plus N.
const CONTROL_STAND_IN: u32 = 0x10_fe00;
/// Unicode's visible symbol for NUL. Those of the other control characters follow it.
const CONTROL_PICTURE: u32 = 0x2400;
/// Real files nest four deep, and the parser recurses.
const MAX_DEPTH: usize = 64;

/// One setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    /// Its name, without surrounding white space.
    pub name: String,
    /// Its value, exactly as written.
    pub value: String,
    /// Whether later files may not change it.
    pub is_final: bool,
}

/// Lays out a file with one property a line.
///
/// XML cannot hold most control characters, so they are shown as Unicode's pictures of them.
pub fn encode<N: AsRef<str>, V: AsRef<str>>(
    properties: impl IntoIterator<Item = (N, V)>,
) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n");
    for (name, value) in properties {
        xml.push_str("<property><name>");
        push_escaped(&mut xml, name.as_ref());
        xml.push_str("</name><value>");
        push_escaped(&mut xml, value.as_ref());
        xml.push_str("</value></property>\n");
    }
    xml + "</configuration>\n"
}

fn push_escaped(xml: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '\t' | '\n' | '\r' => write!(xml, "&#{};", c as u32).expect("a String takes any text"),
            ..' ' => xml.extend(char::from_u32(CONTROL_PICTURE + c as u32)),
            '\u{fffe}' | '\u{ffff}' => xml.push(char::REPLACEMENT_CHARACTER),
            _ => xml.push(c),
        }
    }
}

/// Reads the properties of a file in their order. Those without a value are left out.
pub fn decode(bytes: &[u8]) -> Result<Vec<Property>, Damaged> {
    let text = str::from_utf8(bytes).map_err(|error| Damaged(error.to_string()))?;
    check_depth(text)?;
    let text = hide_control_references(text);
    let document = Document::parse(&text).map_err(|error| Damaged(error.to_string()))?;
    let root = document.root_element();
    if !root.has_tag_name("configuration") {
        return Err(Damaged("the root element is not <configuration>".into()));
    }
    if root.descendants().any(|node| node.has_tag_name("include")) {
        let advice = "<xi:include> is not followed; name the included file on its own";
        return Err(Damaged(advice.into()));
    }
    let properties = root.descendants().filter(|node| node.has_tag_name("property"));
    Ok(properties.filter_map(property).collect())
}

fn property(node: Node) -> Option<Property> {
    Some(Property {
        name: part(node, "name")?.trim().to_owned(),
        value: part(node, "value")?,
        is_final: part(node, "final").is_some_and(|text| text.trim() == "true"),
    })
}

/// A part of a property is a child element or, in the short form, an attribute.
fn part(property: Node, name: &str) -> Option<String> {
    let text: String = match property.children().find(|node| node.has_tag_name(name)) {
        Some(child) => {
            (child.children().filter(Node::is_text)).filter_map(|node| node.text()).collect()
        }
        None => property.attribute(name)?.to_owned(),
    };
    let restore = |c: char| match (c as u32).checked_sub(CONTROL_STAND_IN) {
        Some(control @ ..0x20) => char::from(control as u8),
        _ => c,
    };
    Some(text.chars().map(restore).collect())
}

/// Hadoop writes a separator such as Ctrl-A as `&#1;`, which no XML parser accepts.
fn hide_control_references(text: &str) -> Cow<'_, str> {
    if !text.contains("&#") {
        return text.into();
    }
    let reference = Regex::new("&#([12]?[0-9]|3[01]);").expect("the pattern is valid");
    reference.replace_all(text, |found: &Captures| {
        let control: u32 = found[1].parse().expect("the pattern admits only digits");
        format!("&#{};", CONTROL_STAND_IN + control)
    })
}

/// Bounds the nesting from above, without parsing: only an end tag or `/>` closes a level.
fn check_depth(text: &str) -> Result<(), Damaged> {
    let mut depth = 0_usize;
    for tag in text.split('<').skip(1) {
        let is_empty = tag.split('>').next().is_some_and(|tag| tag.ends_with('/'));
        match tag.bytes().next() {
            Some(b'/') => depth = depth.saturating_sub(1),
            Some(b'?' | b'!') => {}
            _ => depth += usize::from(!is_empty),
        }
        if depth > MAX_DEPTH {
            return Err(Damaged(format!("elements nest more than {MAX_DEPTH} deep")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(xml: &str) -> Vec<(String, String)> {
        let properties = decode(xml.as_bytes()).unwrap().into_iter();
        properties.map(|it| (it.name, it.value)).collect()
    }

    #[test]
    fn values_survive_a_round_trip() {
        let given = [("a".to_owned(), " <x> & \t\r\n é".to_owned())];
        assert_eq!(pairs(&encode(given.clone())), given);
    }

    #[test]
    fn control_characters_are_read_from_hadoop_and_shown_when_written() {
        let xml = "<configuration><property name='a' value='&#1;'/></configuration>";
        assert_eq!(pairs(xml)[0].1, "\x01");
        assert_eq!(pairs(&encode([("a", "\x01")]))[0].1, "␁");
    }

    #[test]
    fn what_cannot_be_followed_is_refused() {
        let include = "<configuration xmlns:xi='x'><xi:include href='b'/></configuration>";
        for xml in [include, "<other/>", "<configuration>", &"<a>".repeat(100_000)] {
            assert!(decode(xml.as_bytes()).is_err());
        }
    }
}
