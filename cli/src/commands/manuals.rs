use std::fs;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap_complete::Shell;

use crate::exit::Exit;

/// Write the man pages and shell completions
///
/// The packages already have them. After `cargo install`, run `rtrace manuals ~/.local/share`.
#[derive(Args)]
pub struct Manuals {
    /// The `share` folder to write them under
    #[arg(value_name = "DIR")]
    share: PathBuf,
}

const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "rtrace"),
    (Shell::Fish, "fish/vendor_completions.d", "rtrace.fish"),
    (Shell::Zsh, "zsh/vendor-completions", "_rtrace"),
];

impl Manuals {
    pub fn execute(self, definition: clap::Command) -> Result<Exit> {
        self.write(definition).with_context(|| {
            format!("cannot write under {:?}. Name a folder that you may write to", self.share)
        })?;
        Ok(Exit::Success)
    }

    fn write(&self, definition: clap::Command) -> io::Result<()> {
        let folder = |name: &str| {
            let folder = self.share.join(name);
            fs::create_dir_all(&folder).map(|()| folder)
        };
        for (shell, place, name) in COMPLETIONS {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut definition.clone(), "rtrace", &mut script);
            fs::write(folder(place)?.join(name), script)?;
        }
        clap_mangen::generate_to(definition, folder("man/man1")?)
    }
}
