//! Which comments a tool reads, and what is left of a source for a type checker without the others.

use std::sync::LazyLock;

use oxc_ast::ast::{Program, Statement};
use oxc_semantic::Scoping;
use regex::Regex;
use rtrace_model::{Digest, short_digest};

/// Tags that only document. Any other may be a pragma.
const DOCUMENTING: &str = "abstract access alias alpha api arg argument async augments author beta
    borrows callback category class classdesc const constant constructor constructs copyright default
    defaultValue deprecated desc description emits enum event example exception experimental exports
    extends external file fileoverview fires func function generator global group hidden ignore
    implements import inheritDoc inheritdoc inner instance interface internal kind license link
    listens member memberof method mixes mixin module name namespace note overload override overview
    package packageDocumentation param private privateRemarks prop property protected public readonly
    remarks requires return returns satisfies sealed see since source static summary template this
    throws todo tutorial type typeParam typedef usage var version virtual yields";

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m-u)^[/* \t]*@([\w-]+)|@((?:jsx|jest-|vite|flow|module-tag)[\w-]*)|(source\w*URL=)",
    )
    .expect("the pattern is valid")
});

/// The lines of a comment that can change what a file is compiled to, or how it is run.
pub fn pragmas(comment: &str) -> impl Iterator<Item = &str> {
    let is_pragma = |line: &&str| {
        TAG.captures_iter(line).any(|found| {
            found.get(1).is_none_or(|tag| {
                let is_it = |it| it == tag.as_str();
                !tag.as_str().starts_with("ts-") && !DOCUMENTING.split_whitespace().any(is_it)
            })
        })
    };
    comment.lines().filter(|line| line.contains(['@', '='])).filter(is_pragma)
}

/// The digests of all that a type checker reads, and of what it makes global.
pub fn for_a_type_checker(program: &Program, scoping: &Scoping, is_module: bool) -> [Digest; 2] {
    let text = program.source_text;
    let (mut all, mut globals) = (blake3::Hasher::new(), blake3::Hasher::new());
    let (mut done, mut links, mut follows_directive) = (0, String::new(), false);
    // In JavaScript the types are in the comments.
    for comment in program.comments.iter().filter(|_| program.source_type.is_typescript()) {
        let (start, end) = (comment.span.start as usize, comment.span.end as usize);
        let (before, said) = (text[done..start].trim_end(), &text[start..end]);
        links.extend(said.lines().filter(|line| line.contains("@link")));
        if said.starts_with("///") {
            globals.update(said.as_bytes());
        }
        // A directive reaches its line across some comments, and not across others.
        follows_directive = follows_directive && before.is_empty() || said.contains("@ts-");
        if follows_directive || said.starts_with("///") || pragmas(said).next().is_some() {
            all.update(&text.as_bytes()[done..end]);
        } else {
            let rest = text[end..].trim_start_matches([' ', '\t']);
            let ends_line = rest.is_empty() || rest.starts_with(['\n', '\r']);
            all.update(if ends_line { before } else { &text[done..start] }.as_bytes());
            all.update(if !ends_line && said.contains('\n') { b"\n" } else { b"" });
        }
        done = end;
    }
    all.update(&text.as_bytes()[done..]);
    // A link counts as a use, where an unused name is an error.
    for unused in scoping.symbol_ids().filter(|it| scoping.symbol_is_unused(*it)) {
        all.update(&[u8::from(links.contains(scoping.symbol_name(unused)))]);
    }
    let all = short_digest(&all);
    for statement in &program.body {
        match statement {
            Statement::TSGlobalDeclaration(_)
            | Statement::TSExternalModuleDeclaration(_)
            | Statement::TSNamespaceExportDeclaration(_) => return [all, all],
            // A package, or a file that is imported for its effect, may bring globals along.
            Statement::ImportDeclaration(it)
                if it.specifiers.is_none() || !it.source.value.starts_with('.') =>
            {
                globals.update(it.source.value.as_bytes()).update(b"\0");
            }
            _ => {}
        }
    }
    [all, if is_module { short_digest(&globals) } else { all }]
}
