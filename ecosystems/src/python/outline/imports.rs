//! What an import statement binds, and which imports are sure to work and do nothing.

use rtrace_model::Import;
use tree_sitter::Node;

use super::nodes::{children, is_among};

/// In every release from 3.9. To import one changes nothing that a test could notice.
const PLAIN_MODULES: &str = "abc argparse ast base64 bisect codecs collections collections.abc
    contextlib copy csv dataclasses datetime decimal difflib enum errno fnmatch fractions functools
    gettext glob hashlib heapq html inspect io itertools json logging math numbers operator os
    os.path pathlib pickle platform pprint random re shlex shutil stat string struct subprocess sys
    tempfile textwrap threading time traceback types typing unicodedata urllib.parse uuid warnings
    weakref";
const ABSTRACT: &str = "AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection
    Container Coroutine Generator Hashable Iterable Iterator Mapping MutableMapping MutableSequence
    Sequence Set Sized";
const SURE_NAMES: [(&str, &str); 10] = [
    ("collections.abc", ABSTRACT),
    ("typing", ABSTRACT),
    (
        "typing",
        "IO TYPE_CHECKING Annotated Any BinaryIO ClassVar Dict Final Generic List Literal
         NamedTuple NoReturn Optional Protocol TextIO Tuple Type TypedDict TypeVar Union cast final
         overload",
    ),
    ("abc", "ABC ABCMeta abstractmethod"),
    ("collections", "Counter OrderedDict defaultdict deque namedtuple"),
    ("contextlib", "ExitStack contextmanager nullcontext suppress"),
    ("dataclasses", "dataclass field"),
    ("datetime", "date datetime time timedelta timezone"),
    ("functools", "cache cached_property lru_cache partial reduce update_wrapper wraps"),
    ("pathlib", "Path PurePath"),
];

/// One name of an import statement.
pub struct Imported<'a> {
    /// As it is written. For `import a.b`, that is `a.b`.
    pub module: &'a str,
    /// What follows `import` in a `from` statement.
    pub member: Option<&'a str>,
    pub here: &'a str,
}

pub fn is_import(node: Node) -> bool {
    matches!(node.kind(), "import_statement" | "import_from_statement")
}

pub fn imported<'a>(statement: Node, text: &'a str) -> Vec<Imported<'a>> {
    let source = |node: Node| &text[node.byte_range()];
    let from = statement.child_by_field_name("module_name").map(source);
    if children(statement).iter().any(|child| child.kind() == "wildcard_import") {
        return vec![Imported { module: from.unwrap_or_default(), member: Some("*"), here: "*" }];
    }
    let mut cursor = statement.walk();
    let names = statement.children_by_field_name("name", &mut cursor).map(|name| {
        let theirs = source(name.child_by_field_name("name").unwrap_or(name));
        let first = theirs.split('.').next().unwrap_or(theirs).trim();
        let here = name.child_by_field_name("alias").map_or(first, source);
        Imported { module: from.unwrap_or(theirs), member: from.and(Some(theirs)), here }
    });
    names.collect()
}

impl Imported<'_> {
    pub fn has_plain_module(&self) -> bool {
        is_among(PLAIN_MODULES, self.module)
    }

    /// As `functools.partial`.
    pub fn whole_name(&self) -> String {
        self.member.map_or(self.module.into(), |member| format!("{}.{member}", self.module))
    }

    pub fn import(&self) -> Import {
        let last = self.module.rsplit('.').next().map(str::trim).filter(|it| !it.is_empty());
        let last = last.unwrap_or(Import::ANY);
        let is_sure = |member| {
            SURE_NAMES
                .iter()
                .any(|(module, names)| *module == self.module && is_among(names, member))
        };
        let (module, theirs) = match self.member {
            Some(member) => (last, member),
            // It binds a module, which is no name of another.
            None if self.module.starts_with(&format!("{}.", self.here)) => ("-", self.here),
            None => ("-", last),
        };
        Import {
            module: module.into(),
            theirs: theirs.into(),
            here: self.here.into(),
            may_fail: self.member.is_some_and(|it| !is_sure(it)),
            is_standard: self.has_plain_module(),
        }
    }
}
