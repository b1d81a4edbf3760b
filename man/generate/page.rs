//! A man page, in the part of roff that every formatter understands.

/// The date of the release that the pages describe.
const DATE: &str = "2027-01-04";

/// The width of the source's lines, which formatters fill anew.
const WIDTH: usize = 78;

pub struct Page {
    name: String,
    section: u8,
    lines: Vec<String>,
}

/// Text as roff, so that it prints as it is and can be pasted into a shell.
pub fn escape(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '\\' => r"\e".to_owned(),
        '-' => r"\-".to_owned(),
        '\'' => r"\(aq".to_owned(),
        '"' => r"\(dq".to_owned(),
        '`' => r"\(ga".to_owned(),
        '~' => r"\(ti".to_owned(),
        '^' => r"\(ha".to_owned(),
        _ if character.is_ascii() => character.to_string(),
        _ => format!(r"\[u{:04X}]", u32::from(character)),
    });
    escaped.collect()
}

pub fn bold(text: &str) -> String {
    format!(r"\fB{}\fR", escape(text))
}

pub fn italic(text: &str) -> String {
    format!(r"\fI{}\fR", escape(text))
}

impl Page {
    pub fn new(name: &str, section: u8, about: &str) -> Self {
        let (title, version) = (name.to_uppercase(), env!("CARGO_PKG_VERSION"));
        let lines = vec![
            r#".\" Written by `make man`. Change the flags' definitions or docs/ instead."#.into(),
            format!(".TH {title} {section} {DATE} \"mrkit {version}\""),
        ];
        let mut page = Self { name: name.to_owned(), section, lines };
        page.heading("name");
        page.text(&escape(&format!("{name} - {about}")));
        page
    }

    pub fn file_name(&self) -> String {
        format!("{}.{}", self.name, self.section)
    }

    pub fn heading(&mut self, title: &str) {
        self.request(&format!("SH {}", escape(&title.to_uppercase())));
    }

    pub fn subheading(&mut self, title: &str) {
        self.request(&format!("SS {}", escape(title)));
    }

    /// Adds a macro's line, given without its dot.
    pub fn request(&mut self, request: &str) {
        let after_heading = self.lines.last().is_some_and(|line| line.starts_with(".S"));
        if !(after_heading && request == "PP") {
            self.lines.push(format!(".{request}"));
        }
    }

    /// Adds running text, which is already roff.
    pub fn text(&mut self, roff: &str) {
        let mut line = String::new();
        for word in roff.split_whitespace() {
            if !line.is_empty() && line.len() + word.len() >= WIDTH {
                self.line(&std::mem::take(&mut line));
            }
            line.extend([if line.is_empty() { "" } else { " " }, word]);
        }
        if !line.is_empty() {
            self.line(&line);
        }
    }

    /// Starts an indented paragraph under a tag, which is already roff.
    pub fn tag(&mut self, roff: &str) {
        self.request("TP");
        self.line(roff);
    }

    /// Adds lines that are printed as they are.
    pub fn code<'a>(&mut self, lines: impl IntoIterator<Item = &'a str>) {
        ["PP", "RS 4", "nf"].into_iter().for_each(|request| self.request(request));
        lines.into_iter().for_each(|line| self.line(&escape(line.trim_end())));
        ["fi", "RE"].into_iter().for_each(|request| self.request(request));
    }

    /// The page's source, which ends with references to the other pages.
    pub fn finish(mut self, tools: &[String]) -> String {
        let tools = tools.iter().map(|tool| (1, tool.as_str()));
        let mut others = Vec::from_iter(tools.chain([(5, "mrkit-formats"), (7, "mrkit")]));
        others.retain(|&(_, name)| name != self.name);
        others.sort_unstable();
        let others = others.iter().map(|(section, name)| format!("{}({section})", bold(name)));
        self.heading("see also");
        self.text(&Vec::from_iter(others).join(", "));
        self.lines.join("\n") + "\n"
    }

    fn line(&mut self, roff: &str) {
        self.lines.push(if roff.starts_with('.') { format!(r"\&{roff}") } else { roff.to_owned() });
    }
}
