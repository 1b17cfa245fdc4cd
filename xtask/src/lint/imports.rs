//! Which files of a crate import which, read from their source.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// Such as `["collector", "files", "tree"]`.
pub type Module = Vec<String>;
pub type Imports = BTreeMap<Module, BTreeSet<Module>>;

fn module_of(path: &str) -> Module {
    let names = path.trim_end_matches(".rs").split('/');
    names.filter(|name| !matches!(*name, "src" | "mod" | "lib" | "main")).map(Into::into).collect()
}

pub fn imports(sources: &BTreeMap<String, String>) -> Result<Imports> {
    let modules = BTreeSet::from_iter(sources.keys().map(|path| module_of(path)));
    let mut imports = Imports::new();
    for (path, text) in sources {
        let (module, mut named) = (module_of(path), NamedPaths::default());
        named.visit_file(&syn::parse_file(text).with_context(|| format!("cannot parse {path}"))?);
        let file_of = |path: &Vec<String>| {
            let mut full = module.clone();
            for name in path {
                match name.as_str() {
                    "crate" => full.truncate(1),
                    "super" => _ = full.pop(),
                    "self" => {}
                    name => full.push(name.into()),
                }
            }
            (1..=full.len()).rev().find_map(|end| modules.get(&full[..end])).cloned()
        };
        let imported = named.all.iter().filter_map(file_of).filter(|it| *it != module).collect();
        imports.insert(module, imported);
    }
    Ok(imports)
}

/// The shortest way from a module back to itself, among those that it comes first in.
pub fn circle(imports: &Imports, start: &Module) -> Option<String> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in imports[*way.last()?].iter().filter(|next| *next >= start) {
            if next == start {
                return Some(Vec::from_iter(way.iter().map(|it| it.join("::"))).join(", "));
            }
            ways.extend(seen.insert(next).then(|| [&way[..], &[next]].concat()));
        }
    }
    None
}

/// The paths that a file names, outside its tests.
#[derive(Default)]
struct NamedPaths {
    all: Vec<Vec<String>>,
    /// The start of the `use` that is being visited.
    prefix: Vec<String>,
}

impl Visit<'_> for NamedPaths {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            let mut inner = Self::default();
            visit::visit_item_mod(&mut inner, module);
            // So that `super` in it leads back to this file.
            let name = [module.ident.to_string()];
            self.all.extend(inner.all.iter().map(|path| [&name[..], path].concat()));
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.all.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// The arguments of a macro or attribute, which syn leaves unparsed.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut paths, mut colons) = (Vec::<Vec<String>>::new(), 0);
        for token in tokens.clone() {
            match (&token, paths.last_mut()) {
                (TokenTree::Ident(name), Some(path)) if colons == 2 => path.push(name.to_string()),
                (TokenTree::Ident(name), _) => paths.push(vec![name.to_string()]),
                (TokenTree::Group(group), _) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
            let is_colon = matches!(token, TokenTree::Punct(sign) if sign.as_char() == ':');
            colons = if is_colon { colons + 1 } else { 0 };
        }
        self.all.extend(paths.into_iter().filter(|path| path.len() > 1));
    }

    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        let mut end = |last: Option<&syn::Ident>| {
            self.all
                .push(self.prefix.iter().cloned().chain(last.map(ToString::to_string)).collect())
        };
        match tree {
            syn::UseTree::Name(it) => end(Some(&it.ident)),
            syn::UseTree::Rename(it) => end(Some(&it.ident)),
            syn::UseTree::Glob(_) => end(None),
            syn::UseTree::Group(_) => visit::visit_use_tree(self, tree),
            syn::UseTree::Path(it) => {
                self.prefix.push(it.ident.to_string());
                self.visit_use_tree(&it.tree);
                self.prefix.pop();
            }
        }
    }
}
