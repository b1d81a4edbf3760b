//! A tool's page, from its clap definition.

use clap::{Arg, Command};

use crate::page::{Page, bold, escape, italic};

/// Divides the text after a tool's help into its description and its examples.
const EXAMPLES: &str = "Examples:\n";

pub fn page(mut tool: Command) -> Page {
    tool.build();
    let about = tool.get_about().map(ToString::to_string).unwrap_or_default();
    let (initial, rest) = about.split_at(1);
    let mut page = Page::new(tool.get_name(), 1, &(initial.to_lowercase() + rest));

    page.heading("synopsis");
    page.request("nf");
    for line in tool.render_usage().to_string().trim_start_matches("Usage:").lines() {
        let (name, arguments) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        page.text(&format!("{} {}", bold(name), escape(&arguments.replace(['<', '>'], ""))));
    }
    page.request("fi");

    let details = tool.get_after_long_help().map(ToString::to_string).unwrap_or_default();
    let (description, examples) = details.split_once(EXAMPLES).unwrap_or((&details, ""));
    page.heading("description");
    paragraphs(&mut page, &format!("{about}.\n\n{description}"));
    page.heading("options");
    options(&mut page, &tool);
    for verb in tool.get_subcommands().filter(|verb| verb.get_name() != "help") {
        page.subheading(&format!("{} {}", tool.get_name(), verb.get_name()));
        let about = verb.get_long_about().or(verb.get_about());
        paragraphs(&mut page, &about.map(ToString::to_string).unwrap_or_default());
        let own = |flag: &&Arg| flag.get_id() != "help" && !flag.is_global_set();
        verb.get_arguments().filter(own).for_each(|flag| option(&mut page, flag));
    }
    page.heading("exit status");
    page.text("0 if the work is done, 1 if it failed, and 2 if the command line is wrong.");
    page.heading("examples");
    page.code(examples.lines().map(|line| line.strip_prefix("  ").unwrap_or(line)));
    page
}

/// An indented paragraph keeps its lines.
fn paragraphs(page: &mut Page, text: &str) {
    for paragraph in text.split("\n\n").filter(|paragraph| !paragraph.trim().is_empty()) {
        let (prose, indented) = paragraph.split_at(match paragraph.starts_with("  ") {
            true => 0,
            false => paragraph.find("\n  ").unwrap_or(paragraph.len()),
        });
        if !prose.is_empty() {
            page.request("PP");
            page.text(&escape(prose));
        }
        if !indented.is_empty() {
            page.code(indented.lines().filter_map(|line| line.strip_prefix("  ")));
        }
    }
}

/// Those without a heading come first, and the others in the order in which `--help` has them.
fn options(page: &mut Page, tool: &Command) {
    let mut flags = Vec::from_iter(tool.get_arguments().filter(|flag| !flag.is_hide_set()));
    let headings = Vec::from_iter(flags.iter().map(|flag| flag.get_help_heading()));
    flags.sort_by_key(|flag| {
        let heading = flag.get_help_heading();
        (heading.and(headings.iter().position(|&other| other == heading)), !flag.is_positional())
    });
    for group in flags.chunk_by(|a, b| a.get_help_heading() == b.get_help_heading()) {
        group[0].get_help_heading().inspect(|heading| page.subheading(heading));
        group.iter().for_each(|flag| option(page, flag));
    }
}

fn option(page: &mut Page, flag: &Arg) {
    let short = flag.get_short().map(|letter| format!("-{letter}"));
    let long = flag.get_long().map(|name| format!("--{name}"));
    let names = Vec::from_iter(short.into_iter().chain(long).map(|name| bold(&name))).join(", ");
    let values = flag.get_value_names().filter(|_| flag.get_action().takes_values());
    let values = Vec::from_iter(values.into_iter().flatten().map(|name| italic(name))).join(" ");
    page.tag(format!("{names} {values}").trim());

    // The long form of this flag's help speaks of the text that it is printed in.
    let long_help = flag.get_long_help().filter(|_| flag.get_id() != "help");
    let help = long_help.or(flag.get_help()).map(ToString::to_string).unwrap_or_default();
    let mut paragraphs = help.split("\n\n");
    let mut summary = paragraphs.next().unwrap_or_default().to_owned();
    if let ([default], true) = (flag.get_default_values(), flag.get_action().takes_values()) {
        summary += &format!(" [default: {}]", default.display());
    }
    page.text(&escape(&summary));
    for paragraph in paragraphs {
        page.request("IP");
        page.text(&escape(paragraph));
    }

    let choices = flag.get_possible_values();
    if choices.iter().any(|choice| choice.get_help().is_some()) {
        page.request("RS");
        for choice in &choices {
            page.tag(&bold(choice.get_name()));
            page.text(&escape(&choice.get_help().map(ToString::to_string).unwrap_or_default()));
        }
        page.request("RE");
    } else if !choices.is_empty() && flag.get_action().takes_values() {
        let names = Vec::from_iter(choices.iter().map(|choice| bold(choice.get_name())));
        page.text(&format!("[one of: {}]", names.join(", ")));
    }
}
