//! The key under which secrets are hashed.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Machines that share an index share the key through this.
pub const KEY_VARIABLE: &str = "RTRACE_KEY";

pub struct Key([u8; 32]);

impl Key {
    /// From `RTRACE_KEY`, or else this user's own, which is made at its first use. If that cannot be
    /// kept, the key is new each time, and every secret counts as changed.
    pub fn get() -> &'static Self {
        static KEY: OnceLock<Key> = OnceLock::new();
        KEY.get_or_init(|| {
            let given =
                std::env::var_os(KEY_VARIABLE).map(|key| key.as_bytes().trim_ascii().to_vec());
            let material = given.filter(|key| !key.is_empty()).unwrap_or_else(|| {
                let mut fresh = vec![0; 32];
                getrandom::fill(&mut fresh).expect("the kernel gives random bytes");
                own_file().and_then(|file| read_or_make(&file, &fresh).ok()).unwrap_or(fresh)
            });
            Self(blake3::derive_key("rtrace secrets", &material))
        })
    }

    pub fn digest(&self, secret: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(&self.0, secret)
    }

    /// Tells keys apart, so that a message can say that the key is another.
    pub fn name(&self) -> u16 {
        u16::from_le_bytes(*self.digest(b"").as_bytes().first_chunk().expect("a hash is longer"))
    }
}

fn own_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("rtrace/key"))
}

fn read_or_make(file: &Path, fresh: &[u8]) -> io::Result<Vec<u8>> {
    if let (false, Some(folder)) = (file.exists(), file.parent()) {
        std::fs::create_dir_all(folder)?;
        // A CI job's home folder may lie in its checkout.
        std::fs::write(folder.join(".gitignore"), "*\n")?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(fresh)?;
        // Another rtrace may have been quicker, and then its key is the one.
        let _ = new.persist_noclobber(file);
    }
    let key = std::fs::read(file)?;
    if key.len() < fresh.len() { Err(io::ErrorKind::InvalidData.into()) } else { Ok(key) }
}
