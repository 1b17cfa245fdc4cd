//! The markers that narrow the floor.

use bstr::BString;
use rtrace_model::{Description, Effect, Value, Values};

use super::fields::Fields;
use crate::observation::CodePart;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Files,
    Functions,
}

/// What a plugin says of the stretch since its last `begin` or `end`. Each `under` names holders,
/// which carry what the marker says to the scopes that hit them.
#[derive(Debug, PartialEq, Eq)]
pub enum Evidence {
    Load(BString),
    LoadPackage(BString),
    Ran {
        source: BString,
        lines: Vec<u32>,
        shared: bool,
        under: Vec<BString>,
    },
    UsedPackages {
        names: Vec<BString>,
        shared: bool,
        under: Vec<BString>,
    },
    /// With no source, it could be any.
    Inspected {
        source: BString,
        part: CodePart,
        shared: bool,
        under: Vec<BString>,
    },
    Named {
        names: Vec<BString>,
        shared: bool,
        under: Vec<BString>,
    },
    Foreign(Vec<BString>),
    Vouch {
        what: Vouched,
        paths: Vec<BString>,
        under: Vec<BString>,
    },
    Kept {
        holder: BString,
        name: BString,
        whole: bool,
        spawned: bool,
        paths: Vec<BString>,
    },
    Hit {
        holders: Vec<BString>,
        under: Vec<BString>,
    },
    Wrote(Effect),
    /// With `shared`, some of a snapshot, and else the open test's own value.
    Loaded {
        values: Values,
        shared: bool,
    },
    Settled,
    Share,
    Blind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vouched {
    Reads,
    Looks,
    /// Looks that asked only what is there.
    Existence,
    Children,
}

pub(super) fn effect(fields: &Fields) -> Effect {
    let [slot, value, holder, unless, despite, fillers] =
        ["slot", "value", "holder", "unless", "despite", "fillers"].map(|key| fields.text(key));
    Effect { slot, value, holder, unless, despite, fillers, names: fields.list("names") }
}

pub(super) fn values(fields: &Fields) -> Result<Values, &'static str> {
    let values = fields.list("values").into_iter().map(|line| Value::parse(&line));
    let values = values.collect::<Option<_>>();
    let values = values.ok_or("a value needs a number, a kind, a digest, its parts and a name")?;
    Ok(Values { snapshot: fields.text("snapshot"), source: fields.text("source"), values })
}

fn inspected_part(fields: &Fields) -> Result<CodePart, &'static str> {
    let name = fields.text("name").to_string();
    let name = if fields.text("source").is_empty() { Description::ANY } else { &name };
    Ok(match fields.text("part").as_slice() {
        b"docs" => CodePart::Described(Description::Documentation, name.into()),
        b"shape" if name.is_empty() => CodePart::Declarations,
        b"shape" => CodePart::Described(Description::Shape, name.into()),
        b"lines" => CodePart::Lines,
        _ => return Err("part must be docs, shape or lines"),
    })
}

pub(super) fn parse(fields: &Fields) -> Result<Option<Evidence>, &'static str> {
    let (source, shared) = (fields.text("source"), fields.is_set("shared"));
    let (under, packages) = (fields.list("under"), fields.list("packages"));
    let vouch = |what, under| Evidence::Vouch { what, paths: fields.list("paths"), under };
    Ok(Some(match fields.verb() {
        b"load" if source.is_empty() => Evidence::LoadPackage(fields.text("package")),
        b"load" => Evidence::Load(source),
        b"ran" if !packages.is_empty() => Evidence::UsedPackages { names: packages, shared, under },
        b"ran" => Evidence::Ran { source, lines: fields.numbers("lines")?, shared, under },
        b"exposed" => Evidence::Inspected { source, part: CodePart::Declarations, shared, under },
        b"inspected" => {
            Evidence::Inspected { source, part: inspected_part(fields)?, shared, under }
        }
        b"named" => Evidence::Named { names: fields.list("names"), shared, under },
        b"foreign" => Evidence::Foreign(fields.list("names")),
        b"read" => vouch(Vouched::Reads, under),
        b"looked" if fields.is_set("exists") => vouch(Vouched::Existence, under),
        b"looked" => vouch(Vouched::Looks, under),
        b"spawned" => vouch(Vouched::Children, under),
        b"kept" => Evidence::Kept {
            holder: fields.text("holder"),
            name: fields.text("name"),
            whole: fields.is_set("whole"),
            spawned: fields.is_set("spawned"),
            paths: fields.list("paths"),
        },
        b"hit" => Evidence::Hit { holders: fields.list("function"), under },
        b"calls" => {
            Evidence::Hit { holders: fields.list("function"), under: fields.list("callers") }
        }
        b"wrote" => Evidence::Wrote(effect(fields)),
        b"loaded" => Evidence::Loaded { values: values(fields)?, shared },
        b"settled" => Evidence::Settled,
        b"share" => Evidence::Share,
        b"blind" => Evidence::Blind,
        _ => return Ok(None),
    }))
}
