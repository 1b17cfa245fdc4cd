//! The files through which a runner asks for a shorter selection. `docs/markers.md` describes them.

use std::path::PathBuf;

use rtrace_collector::{Shown, parse_request};
use rtrace_model::Project;

use super::selection::{ASKS, Selection};

/// Runners wait for an answer only as long as this lives.
pub struct Requests(pub(super) PathBuf);

pub struct Request {
    /// `None` if it makes no sense.
    pub shown: Option<Shown>,
    path: PathBuf,
}

impl Requests {
    pub fn take(&self, project: &Project) -> Vec<Request> {
        let paths = self.0.read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let request = |path: PathBuf| {
            let text = std::fs::read(&path).unwrap_or_default();
            std::fs::remove_file(&path).ok()?;
            Some(Request { shown: parse_request(&text, project), path })
        };
        paths.filter(|it| it.extension() == Some("request".as_ref())).filter_map(request).collect()
    }
}

impl Drop for Requests {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.0.join(ASKS));
    }
}

impl Request {
    /// A runner that gets no answer follows the first list.
    pub fn answer(&self, selection: &Selection) {
        let [draft, answer] = ["draft", "answer"].map(|it| self.path.with_extension(it));
        let _ =
            std::fs::write(&draft, selection.list()).and_then(|()| std::fs::rename(&draft, answer));
    }
}
