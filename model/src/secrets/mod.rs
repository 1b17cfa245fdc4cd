//! Keeping passwords out of an index, which CI jobs share. `docs/secrets.md` states the rules.
//!
//! A plain hash confirms a guess. So a secret is stored only as a digest under a key, and the key
//! is never in the index.
mod key;
mod shapes;
mod variables;

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

pub use self::key::{KEY_VARIABLE, Key};
pub use self::shapes::is_secret_name;
use self::shapes::{is_trivial, secrets_in};
pub use self::variables::{VariableChange, compare_variables, record_variables};

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MASK: &[u8] = b"***";
/// A shorter text turns up in other texts by chance.
const SHORTEST_KNOWN: usize = 6;
/// A larger file has too many unknowns to be guessed whole.
const LARGEST_SECRET_FILE: u64 = 4096;

fn replace(text: &[u8], with: impl Fn(&[u8]) -> Vec<u8>) -> BString {
    let (mut new, mut end) = (Vec::new(), 0);
    for secret in secrets_in(text) {
        new.extend_from_slice(&text[end..secret.start]);
        end = secret.end;
        new.extend(with(&text[secret]));
    }
    new.extend_from_slice(&text[end..]);
    new.into()
}

/// A command, with `***` for each secret. NUL may stand between its words.
pub fn hide(text: &[u8]) -> BString {
    replace(text, |_| MASK.into())
}

/// A command with a digest under the key for each secret, so that a hash of it is safe to store.
pub fn seal(text: &[u8]) -> BString {
    let digest = |secret: &[u8]| Key::get().digest(secret).to_hex()[..16].into();
    let known = KnownSecrets::of_environment().0;
    replace(&known.iter().fold(text.to_vec(), |text, it| text.replace(it, digest(it))), digest)
}

/// Whether a file that git does not track may be little more than a password.
pub fn is_secret_file(path: &Path, size: u64, mode: u32) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let (stem, extension) = name.rsplit_once_str(".").unwrap_or((name, b""));
    let is_data = b" txt json yml yaml toml ini cfg conf cnf properties xml env local "
        .split_str(" ")
        .any(|data| data == extension);
    let is_named = is_data && is_secret_name(stem)
        || stem.is_empty() && is_secret_name(extension)
        || name.starts_with(b".env")
        || extension == b"env"
        || [".netrc", ".npmrc", ".pypirc", ".my.cnf"].iter().any(|known| known.as_bytes() == name)
        || path.parent().is_some_and(|folder| folder.ends_with("secrets") && is_data);
    (1..=LARGEST_SECRET_FILE).contains(&size) && (is_named || mode & 0o144 == 0)
}

/// The secrets of one run, which must not turn up in a test's name, a path or a message either.
#[derive(Default)]
pub struct KnownSecrets(Vec<Vec<u8>>);

impl KnownSecrets {
    /// Those of a command and of the environment.
    pub fn of(command: &[BString]) -> Self {
        let mut known = Self::of_environment();
        known.add_from(command);
        known
    }

    pub fn of_environment() -> Self {
        let mut known = Self::default();
        for (name, value) in std::env::vars_os() {
            let value = value.as_bytes();
            if is_secret_name(name.as_bytes()) && !is_trivial(value) {
                known.add(value);
                known.add(percent_encode(value, IN_URL).to_string().as_bytes());
            }
            shapes::passwords_in(value).into_iter().for_each(|secret| known.add(&value[secret]));
        }
        known
    }

    pub fn add_from(&mut self, command: &[BString]) {
        let text = bstr::join("\0", command);
        secrets_in(&text).into_iter().for_each(|secret| self.add(&text[secret]));
    }

    fn add(&mut self, secret: &[u8]) {
        if secret.len() >= SHORTEST_KNOWN && !self.0.iter().any(|known| known == secret) {
            self.0.push(secret.into());
            self.0.sort_by(|one, other| (other.len(), other).cmp(&(one.len(), one)));
        }
    }

    /// Forgets the ones that are no secret from whoever has the project.
    pub fn forget_public(&mut self, project: &crate::project::Project, is_large: bool) {
        let lines = variables::lines_with(project, self.0.iter().map(Vec::as_slice), is_large);
        self.0.retain(|secret| !lines.contains_str(secret));
    }

    pub fn hide<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.iter().fold(text.into(), |text: Cow<[u8]>, secret| match text.contains_str(secret) {
            true => text.replace(secret, MASK).into(),
            false => text,
        })
    }

    pub fn hide_command(&self, command: &[BString]) -> Vec<BString> {
        let hidden = self.hide(&hide(&bstr::join("\0", command))).into_owned();
        hidden.split_str("\0").take(command.len()).map(Into::into).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn hidden(command: &str) -> String {
        hide(command.replace('|', "\0").as_bytes()).to_string().replace('\0', "|")
    }

    #[test]
    fn a_secret_is_hidden_however_it_is_passed() {
        for expected in [
            "./check|--db=postgres://shop:***@db.example.org/shop",
            "./check|redis://:***@localhost:6379|-v",
            "./check|shop:***@tcp(db:3306)/shop",
            "./check|--password|***|--user|shop",
            "./check|--db-pass=***",
            "./check|--apiKey|***",
            "mvn|test|-Ddb.password=***|-Pci",
            "env|PGPASSWORD=***|pytest",
            "make|check|API_TOKEN=***",
            "sh|-c|DB_PASSWORD=*** ./check --token *** && echo done",
            "sh|-c|./check --password '***'",
            "./check|jdbc:postgresql://db/shop?user=shop&password=***&ssl=true",
            "./check|Server=db;Pwd=***;Database=shop",
            "./check|--header|Authorization: Bearer ***",
            "./check|--config|{\"password\": \"***\"}",
            "curl|-u|shop:***|localhost",
            "./check|--db|scott/***@db:1521/orcl",
            "keytool|-storepass|***",
            "./check|--set|db.password|***",
            "mysql|-ushop|-p***|shop",
        ] {
            for secret in ["swordfish", "tr0ub4dor", "p.4!x"] {
                assert_eq!(hidden(&expected.replace("***", secret)), expected);
            }
        }
        assert_eq!(hidden("./check|-p|hunter2|-pP@ssw0rd|Summer2024!"), "./check|-p|***|-p***|***");
        assert_eq!(hidden("./check|--password|-swordfish"), "./check|--password|***");
        assert_eq!(hidden("./check|--password|two words|-v"), "./check|--password|***|-v");
        assert_eq!(
            hidden("./check|tr0ub4dor|--id=ghp_16C7e42F292c6912E771"),
            "./check|***|--id=***"
        );
    }

    #[test]
    fn an_ordinary_command_stays_as_it_is() {
        for command in [
            "pytest|-q|tests/test_password.py::test_token|-k|password and not token",
            "npx|jest|--passWithNoTests|src|--url=http://localhost:8080/a",
            "uv|run|python3|-m|tox|-e|py311-django42|--ssl-key=/etc/ssl/test.key",
            "cargo|test|--target|x86_64-unknown-linux-gnu|-p|base64|-pshop",
            "pytest|-p|no:cacheprovider|-p|xdist|-p|pytest_h2|--bypass|cache",
            "sh|-c|API_TOKEN=$TOKEN ./check --auth=false",
        ] {
            assert_eq!(hidden(command), command);
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() })]

        #[test]
        fn any_password_of_a_url_is_gone_and_the_words_stay_apart(
            password in "Zq[!-~]{4,20}",
            before in prop::collection::vec("[ -~]{0,12}", 0..4),
        ) {
            let mut command = Vec::from_iter(before.into_iter().map(BString::from));
            command.push(format!("--db=postgres://shop:{password}@db/shop").into());
            let hidden = KnownSecrets::default().hide_command(&command);
            prop_assert_eq!(hidden.len(), command.len());
            prop_assert!(!hidden[hidden.len() - 1].contains_str("Zq"), "{:?}", hidden);
        }
    }
}
