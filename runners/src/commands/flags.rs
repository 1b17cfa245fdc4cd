//! Leaving out of a command line the flags that only filter, shard or report.

use bstr::{BString, ByteSlice};

#[derive(Debug, PartialEq, Eq)]
pub struct Essence {
    pub words: Vec<BString>,
    /// A flag left some tests out.
    pub filtered: bool,
}

/// Each field holds flags between spaces. An unknown flag is kept, and so is the word after it.
pub struct Flags {
    pub filters: &'static str,
    pub with_value: &'static str,
    pub without_value: &'static str,
    /// Flags that are kept and are known to take no value.
    pub kept_switches: &'static str,
    /// Whether a word that is no flag leaves tests out, rather than saying where they are.
    pub words_filter: bool,
}

impl Flags {
    /// The first `kept` words name the runner.
    pub fn strip(&self, command: &[BString], kept: usize) -> Essence {
        let mut essence = Essence { words: command[..kept].to_vec(), filtered: false };
        let mut rest = command[kept..].iter().peekable();
        while let Some(word) = rest.next() {
            let (flag, has_value) = match word.as_slice() {
                [b'-', b'-', ..] => {
                    (word.split_str("=").next().unwrap_or(word), word.contains(&b'='))
                }
                [b'-', _, attached @ ..] => (&word[..2], !attached.is_empty()),
                [b'@', ..] => (word.as_slice(), true),
                _ => {
                    essence.filtered |= self.words_filter;
                    continue;
                }
            };
            let is_switch = |letter: &u8| is_in(self.without_value, &[b'-', *letter]);
            if is_in(self.filters, flag) || is_in(self.with_value, flag) {
                essence.filtered |= is_in(self.filters, flag);
                rest.next_if(|_| !has_value);
            } else if !(is_in(self.without_value, word)
                || word.len() > 1 && word[1..].iter().all(is_switch))
            {
                essence.words.push(word.clone());
                let takes_value = !has_value && !is_in(self.kept_switches, flag);
                essence
                    .words
                    .extend(rest.next_if(|next| takes_value && !next.starts_with(b"-")).cloned());
            }
        }
        essence
    }
}

/// As `Flags`, for a program whose flags are whole words even after one dash. All else is kept.
pub struct WordFlags {
    pub filters: &'static str,
    pub with_value: &'static str,
    pub without_value: &'static str,
}

impl WordFlags {
    /// The first `kept` words name the runner.
    pub fn strip(&self, command: &[BString], kept: usize) -> Essence {
        let mut essence = Essence { words: command[..kept].to_vec(), filtered: false };
        let mut rest = command[kept..].iter();
        while let Some(word) = rest.next() {
            if is_in(self.filters, word) || is_in(self.with_value, word) {
                essence.filtered |= is_in(self.filters, word);
                // Maven's properties have their value attached, or none.
                if !word.contains(&b'=') && !word.starts_with(b"-D") {
                    rest.next();
                }
            } else if !is_in(self.without_value, word) {
                essence.words.push(word.clone());
            }
        }
        essence
    }
}

/// Whether a word is one of some flags, with or without `=VALUE`.
pub fn is_in(flags: &str, word: &[u8]) -> bool {
    let flag = word.split_str("=").next().unwrap_or(word);
    flags.split_whitespace().any(|known| known.as_bytes() == flag)
}

#[cfg(test)]
mod tests {
    fn essence(command: &str) -> (String, bool) {
        let essence = crate::essence(&command.split(' ').map(Into::into).collect::<Vec<_>>());
        (bstr::BString::from(bstr::join(" ", essence.words)).to_string(), essence.filtered)
    }

    #[test]
    fn only_flags_that_cannot_change_a_result_are_left_out() {
        for (command, kept, filtered) in [
            ("python -m pytest -qx -k one tests --junitxml=r.xml", "python -m pytest", true),
            ("pytest -n4 -m slow -vv a.py::t", "pytest", true),
            (
                "uv run pytest --db postgres tests -W error",
                "uv run pytest --db postgres -W error",
                false,
            ),
            ("pytest -Werror @args", "pytest -Werror @args", false),
            ("cargo nextest run --release parser -j 2", "cargo nextest run --release", true),
            ("cargo nextest run -F a --partition hash:1/2", "cargo nextest run -F a", true),
            ("python -m unittest -v -k a tests.b", "python -m unittest", true),
            (
                "cargo test -q -p a one -- --test-threads=1 --skip x",
                "cargo test -p a -- --test-threads=1",
                true,
            ),
            ("go test -v -run TestA -race ./a/...", "go test -race", true),
            ("npx jest --ci -i -t a src", "npx jest --ci", true),
            ("node --test --test-reporter=tap test/a.js", "node --test", false),
            (
                "./mvnw -B -q verify -Dtest=A#b -Dtested=1 -Pci",
                "./mvnw verify -Dtested=1 -Pci",
                true,
            ),
            ("mvn -Dtest test --color never -pl core", "mvn test -pl core", true),
            ("gradle test --tests a.B --console=plain -x lint", "gradle test -x lint", true),
            (
                "java -jar junit-platform-console-standalone.jar -cp out -c A --details none",
                "java -jar junit-platform-console-standalone.jar -cp out",
                true,
            ),
            ("make -k test", "make -k test", false),
        ] {
            assert_eq!(essence(command), (kept.into(), filtered), "{command}");
        }
    }
}
