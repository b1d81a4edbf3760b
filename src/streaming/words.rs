//! How Streaming cuts a command into words, with no shell.

/// Cuts at spaces outside quotes, and at each quote that opens or closes. Nothing is escaped.
pub fn split(command: &str) -> Vec<String> {
    let mut open_quote = None;
    let ends_word = |character| match (open_quote, character) {
        (None, '\'' | '"') => open_quote.replace(character).is_none(),
        (None, _) => character == ' ',
        (Some(_), _) => open_quote.take_if(|quote| *quote == character).is_some(),
    };
    command.split(ends_word).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_group_words_and_also_end_them() {
        let words = super::split("a  --k='v w'x \"it's\" '' b\tc\\ $d 'to the  end");
        assert_eq!(words, ["a", "--k=", "v w", "x", "it's", "b\tc\\", "$d", "to the  end"]);
    }
}
